import { showGallery } from "./gallery.js";
import { $, complain, link, state } from "./page.js";
import { showPhoto } from "./photo.js";
import { showSparql } from "./sparql.js";

const VIEWS = { gallery: showGallery, photo: showPhoto, sparql: showSparql };
let pending = new AbortController();
let shown = null;

async function render() {
  pending.abort();
  pending = new AbortController();
  const now = { q: "", floor: 0, page: 0, ...state() };
  const view = now.photo ? "photo" : now.view === "sparql" ? "sparql" : "gallery";
  $("q").value = now.q;
  $("floor").value = now.floor;
  $("floor-value").value = Number(now.floor).toFixed(2);
  $("to-gallery").href = link({ view: "", photo: "" });
  $("to-sparql").href = link({ view: "sparql", photo: "" });
  $("to-gallery").ariaCurrent = now.view === "sparql" ? null : "page";
  $("to-sparql").ariaCurrent = now.view === "sparql" ? "page" : null;
  try {
    await VIEWS[view](now, pending.signal);
    complain(null);
  } catch (error) {
    if (error.name === "AbortError") return;
    complain(error);
  }
  for (const name of Object.keys(VIEWS)) $(name).hidden = name !== view;
  const place = `${view} ${now.photo} ${now.page} ${now.q}`;
  if (shown && shown !== place) {
    scrollTo(0, 0);
    if (document.activeElement !== $("q")) $(view).querySelector("h1").focus();
  }
  shown = place;
}

$("search").addEventListener("submit", (event) => {
  event.preventDefault();
  location.hash = link({ q: $("q").value, view: "", photo: "", page: "" });
});

let slid;
$("floor").addEventListener("input", () => {
  $("floor-value").value = Number($("floor").value).toFixed(2);
  clearTimeout(slid);
  slid = setTimeout(() => location.replace(link({ floor: $("floor").value, page: "" })), 80);
});

addEventListener("keydown", (event) => {
  if (event.target.matches("input[type=search], textarea, select") || $("why").open) return;
  if (event.key === "/") {
    event.preventDefault();
    $("q").focus();
  } else if (event.key === "Escape" && state().photo) {
    $("back").click();
  }
});

addEventListener("hashchange", render);
render();

import { drawGraph } from "./graph.js";
import { $, address, html, link, loadJson } from "./page.js";

const COLOURS = ["#1f6fb5", "#c96a0a", "#23855a", "#8048b0", "#0e8694", "#b8407f", "#75701a", "#8a5538"];
let asking = new AbortController();

function light(fact) {
  $("photo").classList.toggle("pointing", Boolean(fact));
  for (const node of $("photo").querySelectorAll("[data-object]")) {
    node.classList.toggle("lit", [fact?.subject, fact?.object].includes(Number(node.dataset.object)));
  }
  for (const node of $("photo").querySelectorAll("[data-fact]")) {
    node.classList.toggle("lit", fact?.number === Number(node.dataset.fact));
  }
}

function pointable(node, fact) {
  node.dataset.fact = fact.number;
  for (const type of ["mouseenter", "focusin"]) node.addEventListener(type, () => light(fact));
  for (const type of ["mouseleave", "focusout"]) node.addEventListener(type, () => light(null));
  return node;
}

function box({ number, name, colour, score, box: [x1, y1, x2, y2] }, [width, height]) {
  const label = html("span", {}, score === null ? name : `${name} · ${score.toFixed(2)}`);
  const node = html("div", { class: "box", "data-object": number }, label);
  const percent = (part, whole) => `${(100 * part) / whole}%`;
  Object.assign(node.style, {
    left: percent(x1, width),
    top: percent(y1, height),
    width: percent(x2 - x1, width),
    height: percent(y2 - y1, height),
    color: colour,
  });
  node.classList.toggle("low", y1 > height / 20);
  node.classList.toggle("late", x1 > 0.8 * width);
  return node;
}

async function explain(photo, fact, sentence) {
  asking.abort();
  asking = new AbortController();
  $("why-title").textContent = `Why ${sentence}?`;
  $("why-body").replaceChildren(html("p", { class: "muted" }, "Sliding a mask over the photo…"), html("progress"));
  $("why").showModal();
  try {
    const why = await loadJson(address("/api/why", { iri: photo.iri, fact: fact.number }), asking.signal);
    const picture = html("img", { src: why.picture, alt: "Heatmap of the regions that matter" });
    $("why-body").replaceChildren(picture, ...why.findings.map((line) => html("p", {}, line)));
  } catch (error) {
    if (error.name !== "AbortError") $("why-body").replaceChildren(html("p", {}, error.message));
  }
}

function factRow(photo, fact, things) {
  const [subject, object] = [things.get(fact.subject), things.get(fact.object)];
  const named = (thing) => {
    const node = html("b", {}, thing.name);
    node.style.color = thing.colour;
    return node;
  };
  const words = html("span", {}, named(subject), ` ${fact.predicate} `, named(object));
  const button = html("button", { "aria-label": `Why ${words.textContent}?` }, "Why?");
  button.addEventListener("click", () => explain(photo, fact, words.textContent));
  const score = html("span", { class: "muted" }, fact.score?.toFixed(2) ?? "");
  return pointable(html("li", {}, words, score, button), fact);
}

function conceptRow({ label, score }) {
  return html("li", {}, label, " ", html("span", { class: "muted" }, score?.toFixed(2) ?? ""));
}

export async function showPhoto({ photo: iri, floor }, signal) {
  const photo = await loadJson(address("/api/photo", { iri, floor }), signal);
  const things = new Map(
    photo.objects.map((thing) => {
      const twins = photo.objects.filter(({ label }) => label === thing.label).length > 1;
      const name = twins ? `${thing.label} ${thing.number + 1}` : thing.label;
      return [thing.number, { ...thing, name, colour: COLOURS[thing.number % COLOURS.length] }];
    }),
  );
  const reach = (side) => Math.max(1, ...photo.objects.map((thing) => thing.box[side]));
  const size = photo.size || [reach(2), reach(3)];
  const source = address("/picture", { iri: photo.iri, large: 1 });
  if ($("picture").getAttribute("src") !== source) {
    $("picture").replaceWith(html("img", { id: "picture", src: source, alt: photo.name }));
  }
  document.title = `${photo.name} · img2kg`;
  $("back").href = link({ photo: "" });
  $("name").textContent = photo.name;
  $("frame").style.setProperty("--shape", size[0] / size[1]);
  $("frame").classList.toggle("missing", photo.missing);
  $("boxes").replaceChildren(...[...things.values()].reverse().map((thing) => box(thing, size)));
  $("notice").textContent = photo.changed
    ? "This file is not the one that the graph describes: it was edited, or is another with the same name."
    : "";
  $("formula").textContent = photo.formula;
  const concepts = photo.concepts.map(conceptRow);
  $("concepts").replaceChildren(...(concepts.length ? concepts : [html("li", { class: "muted" }, "No concepts")]));
  const rows = photo.facts.map((fact) => factRow(photo, fact, things));
  $("facts").replaceChildren(...(rows.length ? rows : [html("li", { class: "muted" }, "No relations")]));
  drawGraph($("graph"), things, photo.facts, pointable);
  light(null);
}

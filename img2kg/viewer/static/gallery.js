import { $, address, counted, html, link, loadJson, thumbnail } from "./page.js";

function countList(terms, searchFor, current) {
  return terms.map((term) => {
    const q = searchFor(term);
    const attributes = { href: link({ q, page: "" }), "aria-current": q === current };
    const count = html("span", { class: "muted" }, term.photos.toLocaleString("en"));
    return html("li", {}, html("a", attributes, html("span", {}, term.label), count));
  });
}

function card({ iri, name, evidence }) {
  const caption = [html("b", {}, name), html("span", { class: "muted" }, evidence)];
  const title = `${name}\n${evidence}`;
  return html("li", {}, html("a", { href: link({ photo: iri }), title }, thumbnail(iri), ...caption));
}

// A label that is more than plain words is safer in a formula, under the term's name.
const plain = (term) => /^[\p{L} ]+$/u.test(term.label);
const predicate = ({ name }) => name[0].toUpperCase() + name.slice(1);
const forClass = (term) => (plain(term) ? term.label : `∃x: ${predicate(term)}(x)`);
const forRelation = (term) =>
  plain(term) ? `object ${term.label} object` : `∃x∃y: ${predicate(term)}(x,y)`;

export async function showGallery({ q, floor, page }, signal) {
  const summary = await loadJson("/api/summary", signal);
  document.title = `${summary.name} · img2kg`;
  $("relations").replaceChildren(...countList(summary.relations, forRelation, q));
  $("classes").replaceChildren(...countList(summary.classes, forClass, q));
  let found;
  try {
    found = await loadJson(address("/api/search", { q, floor, page }), signal);
  } catch (error) {
    if (!signal.aborted) for (const id of ["count", "reading", "cards", "pages"]) $(id).replaceChildren();
    throw error;
  }
  const all = counted(summary.photos, "photo");
  $("count").textContent = q ? `${found.total.toLocaleString("en")} of ${all}` : all;
  const hint = summary.hasFolder ? "" : ". Start the viewer with --photos to see the pictures.";
  $("reading").textContent = (q ? found.formula : summary.name) + hint;
  $("cards").replaceChildren(...found.photos.map(card));
  const at = Number(page);
  const turn = (to, text) =>
    to >= 0 && to < found.pages ? html("a", { href: link({ page: to }) }, text) : html("span");
  const where = html("span", { class: "muted" }, `Page ${at + 1} of ${found.pages}`);
  $("pages").replaceChildren(turn(at - 1, "← Previous"), where, turn(at + 1, "Next →"));
  $("pages").hidden = found.pages < 2;
}

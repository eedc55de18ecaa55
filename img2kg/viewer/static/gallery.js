import { $, address, counted, html, link, loadJson, thumbnail } from "./page.js";

function countList(terms, searchFor, summary, current) {
  return terms.map((term) => {
    const q = searchFor(term, summary);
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

// The search for one term. A graph's own term may share its label with a built-in one.
const predicate = ({ name }) => name[0].toUpperCase() + name.slice(1);
const plain = (term) => /^[\p{L}\p{N} ]+$/u.test(term.label);

function forClass(term, { builtIn, alsoConcepts }) {
  // Only objects have a count, so "one hat" leaves out the concept.
  if (builtIn.includes(term.name)) return alsoConcepts.includes(term.name) ? `one ${term.label}` : term.label;
  return plain(term) ? `own ${term.label}` : `∃x: Own${predicate(term)}(x)`;
}

function forRelation(term, { builtIn }) {
  return builtIn.includes(term.name) ? `object ${term.label} object` : `∃x∃y: ${predicate(term)}(x,y)`;
}

export async function showGallery({ q, floor, page }, signal) {
  const summary = await loadJson("/api/summary", signal);
  document.title = `${summary.name} · img2kg`;
  $("relations").replaceChildren(...countList(summary.relations, forRelation, summary, q));
  $("classes").replaceChildren(...countList(summary.classes, forClass, summary, q));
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
  $("reading").textContent = (q ? [...found.notes, found.formula].join(" ") : summary.name) + hint;
  $("cards").replaceChildren(...found.photos.map(card));
  const at = Number(page);
  const turn = (to, text) =>
    to >= 0 && to < found.pages ? html("a", { href: link({ page: to }) }, text) : html("span");
  const where = html("span", { class: "muted" }, `Page ${at + 1} of ${found.pages}`);
  $("pages").replaceChildren(turn(at - 1, "← Previous"), where, turn(at + 1, "Next →"));
  $("pages").hidden = found.pages < 2;
}

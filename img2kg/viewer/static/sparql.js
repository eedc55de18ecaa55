import { $, complain, counted, html, link, load, thumbnail } from "./page.js";

const MOST_SHOWN = 500;
const EXAMPLES = {
  "The surest interactions": `SELECT ?photo ?subject ?relation ?object ?confidence WHERE {
  VALUES ?relation { rel:holds rel:rides rel:sitsOn rel:wears rel:on }
  ?claim rdf:predicate ?relation ; rdf:subject ?s ; rdf:object ?o ; kg:confidence ?confidence .
  ?s rdfs:label ?subject .
  ?o rdfs:label ?object .
  ?photo foaf:depicts ?s .
}
ORDER BY DESC(?confidence) LIMIT 50`,
  "A person riding a horse": `SELECT DISTINCT ?photo ?name WHERE {
  ?horse a obj:Horse .
  ?person rel:rides ?horse ; a obj:Person .
  ?photo foaf:depicts ?horse ; schema:name ?name .
}
LIMIT 50`,
  "The commonest concepts": `SELECT ?concept (COUNT(?photo) AS ?photos) WHERE {
  ?photo schema:about/skos:prefLabel ?concept .
}
GROUP BY ?concept ORDER BY DESC(?photos) LIMIT 50`,
  "Photos with the most objects": `SELECT ?photo (COUNT(?object) AS ?objects) WHERE {
  ?photo foaf:depicts ?object .
}
GROUP BY ?photo ORDER BY DESC(?objects) LIMIT 20`,
  "The models behind the graph": `SELECT DISTINCT ?role ?name ?sha256 WHERE {
  ?model a kg:Model ; kg:role ?role ; schema:name ?name ; schema:sha256 ?sha256 .
}`,
};

function cell(term) {
  if (term?.type !== "uri") return html("td", {}, String(term?.value ?? ""));
  const photo = term.value.match(/^.*photo\/[0-9a-f]{32}/)?.[0];
  const ending = term.value.slice(photo?.length).replace(/^.*[#/]/, "");
  if (!photo) return html("td", { title: term.value }, ending || term.value);
  const target = { href: link({ photo }), title: term.value, "aria-label": term.value };
  return html("td", {}, html("a", target, thumbnail(photo), ending));
}

function table({ head, results }) {
  const rows = results.bindings;
  const shown = rows.length > MOST_SHOWN ? `, of which the first ${MOST_SHOWN} are shown` : "";
  $("rows").textContent = counted(rows.length, "row") + shown;
  const top = html("tr", {}, ...head.vars.map((name) => html("th", { scope: "col" }, name)));
  const line = (row) => html("tr", {}, ...head.vars.map((name) => cell(row[name])));
  return html("table", { class: "panel" }, top, ...rows.slice(0, MOST_SHOWN).map(line));
}

async function run(event) {
  event.preventDefault();
  $("rows").textContent = "Running…";
  $("answer").replaceChildren();
  complain(null);
  try {
    const response = await load("/sparql", { method: "POST", body: new URLSearchParams({ query: $("query").value }) });
    const text = await response.text();
    const answer = response.headers.get("Content-Type").includes("json") ? JSON.parse(text) : {};
    $("rows").textContent = "";
    $("answer").replaceChildren(answer.results ? table(answer) : html("pre", { class: "panel" }, String(answer.boolean ?? text)));
  } catch (error) {
    $("rows").textContent = "";
    complain(error);
  }
}

$("examples").append(...Object.keys(EXAMPLES).map((name) => html("option", {}, name)));
$("examples").addEventListener("change", () => ($("query").value = EXAMPLES[$("examples").value]));
$("query").value = Object.values(EXAMPLES)[0];
$("query").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run(event);
});
$("ask").addEventListener("submit", run);
$("endpoint").textContent = `${location.origin}/sparql`;

export function showSparql() {
  document.title = "SPARQL · img2kg";
}

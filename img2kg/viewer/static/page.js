// What all views share. Text from the graph only ever becomes text nodes and attribute values.

export const $ = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// The state of the page is in its address, so Back and bookmarks work.
export const state = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function link(changes) {
  const entries = Object.entries({ ...state(), ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(entries)}`;
}

export const address = (path, parameters) => `${path}?${new URLSearchParams(parameters)}`;

export async function load(url, options) {
  const response = await fetch(url, options);
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const loadJson = async (url, signal) => (await load(url, { signal })).json();

export function complain(error) {
  $("problem").textContent = error?.message ?? "";
  $("problem").hidden = !error;
}

export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const thumbnail = (iri) =>
  html("img", { src: address("/picture", { iri }), alt: "", loading: "lazy" });

// The scene graph: linked objects on an ellipse, each followed by its neighbours.
import { svg } from "./page.js";

const [WIDTH, HEIGHT, TALL] = [520, 380, 24];
const MOST_LABELLED = 14; // with more edges, only the one pointed at is labelled

function inOrder(things, facts) {
  const order = new Set();
  const visit = (number) => {
    if (order.has(number)) return;
    order.add(number);
    for (const { subject, object } of facts) {
      if (subject === number) visit(object);
      if (object === number) visit(subject);
    }
  };
  for (const number of facts.length ? facts.map((fact) => fact.subject) : things.keys()) visit(number);
  return [...order];
}

// Where the line from a node's centre toward a point leaves the node.
function rim(node, [x, y]) {
  const [dx, dy] = [x - node.x, y - node.y];
  const share = Math.min((node.wide / 2 + 3) / Math.abs(dx), (TALL / 2 + 3) / Math.abs(dy));
  return [node.x + dx * share, node.y + dy * share];
}

function edge(fact, nodes, bend) {
  const [a, b] = [nodes.get(fact.subject), nodes.get(fact.object)];
  const scale = (bend * Math.sign(fact.object - fact.subject)) / Math.hypot(b.x - a.x, b.y - a.y);
  const aside = (times) => [
    (a.x + b.x) / 2 - (b.y - a.y) * scale * times,
    (a.y + b.y) / 2 + (b.x - a.x) * scale * times,
  ];
  const [control, [x, y]] = [aside(2), aside(1)];
  const d = `M${rim(a, control)} Q${control} ${rim(b, control)}`;
  const arrow = svg("path", { d, "marker-end": "url(#arrow)" });
  return svg("g", { class: "edge" }, arrow, svg("text", { x, y }, fact.predicate));
}

export function drawGraph(canvas, things, facts, pointable) {
  const order = inOrder(things, facts);
  const nodes = new Map(
    order.map((number, place) => {
      const { name, colour } = things.get(number);
      const angle = Math.PI + (2 * Math.PI * place) / order.length;
      const spread = order.length > 1 ? 1 : 0;
      const text = name.length > 18 ? `${name.slice(0, 17)}…` : name;
      const x = WIDTH / 2 + spread * (WIDTH / 2 - 76) * Math.cos(angle);
      const y = HEIGHT / 2 + spread * (HEIGHT / 2 - 28) * Math.sin(angle);
      return [number, { x, y, text, colour, wide: 18 + 7.2 * text.length }];
    }),
  );
  const pairOf = (fact) => String([fact.subject, fact.object].sort());
  const edges = facts.map((fact) => {
    const parallel = facts.filter((other) => pairOf(other) === pairOf(fact));
    const bend = 34 * (parallel.indexOf(fact) - (parallel.length - 1) / 2);
    return pointable(edge(fact, nodes, bend), fact);
  });
  const pills = [...nodes].map(([number, { x, y, text, colour, wide }]) => {
    const shape = { x: x - wide / 2, y: y - TALL / 2, width: wide, height: TALL, rx: 12, fill: colour };
    return svg("g", { class: "node", "data-object": number }, svg("rect", shape), svg("text", { x, y }, text));
  });
  const marker = { id: "arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto" };
  canvas.classList.toggle("crowded", facts.length > MOST_LABELLED);
  canvas.replaceChildren(svg("marker", marker, svg("path", { d: "M0 0 8 4 0 8z" })), ...edges, ...pills);
}

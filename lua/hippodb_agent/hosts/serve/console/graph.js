// A concept among its nearest neighbours: those that point at it on the left, and those that it points at on the right.

import { svg } from "./dom.js";

const WIDTH = 720;
const NODE = { width: 180, height: 32, gap: 10 };
const PER_SIDE = 7;
const LABEL_LENGTH = 20;

function node({ label }, x, y, href) {
  const letters = [...label];
  const shape = [
    svg("title", {}, label),
    svg("rect", { x, y: y - NODE.height / 2, width: NODE.width, height: NODE.height, rx: NODE.height / 2 }),
    svg("text", { x: x + NODE.width / 2, y }, letters.length > LABEL_LENGTH ? `${letters.slice(0, LABEL_LENGTH - 1).join("")}…` : label),
  ];
  // The lists beside the graph have the same links for a keyboard.
  return href ? svg("a", { href, tabindex: -1 }, shape) : svg("g", { class: "centre" }, shape);
}

/** An edge from left to right, with a head at its start too if it goes both ways. */
const edge = (x1, y1, x2, y2, isMutual) => svg("path", {
  class: "edge",
  d: `M${x1} ${y1}C${(x1 + x2) / 2} ${y1} ${(x1 + x2) / 2} ${y2} ${x2} ${y2}m-7 -4l7 4l-7 4`
    + (isMutual ? `M${x1 + 7} ${y1 - 4}l-7 4l7 4` : ""),
});

export function neighbourhood(concept, hrefOf) {
  const [from, to] = [concept.incoming, concept.linked].map((links) => new Map(links.map((link) => [link.id, link])));
  const isMutual = ({ id }) => from.has(id) && to.has(id);
  const [left, right] = [from, to].map((links) => [...links.values()].filter((link) => !isMutual(link)));
  for (const link of [...to.values()].filter(isMutual)) (left.length < right.length ? left : right).push(link);
  const sides = [left, right].map((links) => links.slice(0, PER_SIDE));
  const step = NODE.height + NODE.gap;
  const height = Math.max(...sides.map(({ length }) => length), 1) * step + NODE.gap;
  const [middle, centre] = [height / 2, (WIDTH - NODE.width) / 2];
  return svg("svg", { class: "graph", viewBox: `-2 0 ${WIDTH + 4} ${height}`, role: "img", "aria-label": `The neighbours of ${concept.label}` },
    sides.map((links, isRight) => links.map((link, index) => {
      const y = middle + (index - (links.length - 1) / 2) * step;
      return isRight
        ? [edge(centre + NODE.width, middle, WIDTH - NODE.width, y, isMutual(link)), node(link, WIDTH - NODE.width, y, hrefOf(link))]
        : [edge(NODE.width, y, centre, middle, isMutual(link)), node(link, 0, y, hrefOf(link))];
    })),
    node(concept, centre, middle));
}

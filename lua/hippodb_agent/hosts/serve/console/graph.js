// Draws concepts and edges as a force-directed picture that can be panned and zoomed.

import { svg } from "./dom.js";

const SPACING = 110;
const STEPS = 220;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** Gives each node an x and a y. It starts from a spiral, so one graph always looks the same. */
function layOut(nodes, links) {
  nodes.forEach((node, index) => {
    node.x = SPACING * Math.sqrt(index) * Math.cos(index * 2.4);
    node.y = SPACING * Math.sqrt(index) * Math.sin(index * 2.4);
  });
  const push = (a, b, force) => {
    const [dx, dy] = [a.x - b.x, a.y - b.y];
    const distance = Math.sqrt(dx * dx + dy * dy) || 1;
    const scale = force(distance) / distance;
    a.dx += dx * scale;
    a.dy += dy * scale;
    b.dx -= dx * scale;
    b.dy -= dy * scale;
  };
  const repel = (distance) => (SPACING * SPACING) / distance;
  const attract = (distance) => -(distance * distance) / SPACING;
  for (let step = 0; step < STEPS; step++) {
    for (const node of nodes) [node.dx, node.dy] = [-node.x * 0.9, -node.y * 1.4];
    for (let i = 0; i < nodes.length; i++) for (let j = 0; j < i; j++) push(nodes[i], nodes[j], repel);
    for (const { from, to } of links) push(from, to, attract);
    for (const node of nodes) {
      const scale = Math.min(1, (SPACING * (1 - step / STEPS)) / 2 / (Math.hypot(node.dx, node.dy) || 1));
      node.x += node.dx * scale;
      node.y += node.dy * scale;
    }
  }
}

const types = [];

/** Each new type turns the hue by the golden angle, which keeps them far apart. */
function hue(type) {
  if (!types.includes(type)) types.push(type);
  return 285 + 137.5 * types.indexOf(type);
}

const shorten = (label) => ([...label].length > 26 ? `${[...label].slice(0, 25).join("")}…` : label);

export class Graph {
  #root;
  #onSelect;
  #nodes = [];
  #links = [];
  #view = { x: 0, y: 0, scale: 1 };

  constructor(root, onSelect) {
    this.#root = root;
    this.#onSelect = onSelect;
    root.addEventListener("pointermove", (event) => event.buttons && this.#move(-event.movementX, -event.movementY));
    root.addEventListener("wheel", (event) => this.#move(0, 0, 1.002 ** event.deltaY), { passive: true });
    root.addEventListener("keydown", ({ key }) => {
      if (ARROWS[key]) this.#move(ARROWS[key][0] * 40, ARROWS[key][1] * 40);
      else if (key === "+" || key === "-") this.#move(0, 0, key === "+" ? 0.8 : 1.25);
    });
    new ResizeObserver(() => this.#fit()).observe(root);
  }

  draw(concepts, edges) {
    const byId = new Map(concepts.map((concept) => [concept.id, { concept, degree: 0 }]));
    this.#nodes = [...byId.values()];
    this.#links = edges
      .map((edge) => ({ edge, from: byId.get(edge.fromId), to: byId.get(edge.toId) }))
      .filter(({ from, to }) => from && to && from !== to);
    for (const { from, to } of this.#links) [from.degree, to.degree] = [from.degree + 1, to.degree + 1];
    layOut(this.#nodes, this.#links);
    for (const link of this.#links) {
      const { edge, from, to } = link;
      const shape = { x1: from.x, y1: from.y, x2: to.x, y2: to.y, "stroke-width": 0.6 + 2 * edge.weight };
      link.element = svg("line", shape, svg("title", {}, edge.edgeType));
    }
    for (const node of this.#nodes) node.element = this.#drawNode(node);
    this.#root.replaceChildren(...[...this.#links, ...this.#nodes].map(({ element }) => element));
    this.#fit();
  }

  highlight(label) {
    const chosen = (node) => node.concept.label === label;
    for (const node of this.#nodes) node.element.setAttribute("aria-pressed", chosen(node));
    for (const { element, from, to } of this.#links) element.classList.toggle("near", chosen(from) || chosen(to));
  }

  #drawNode({ concept, degree, x, y }) {
    const radius = Math.min(8 + 2.5 * Math.sqrt(degree), 22);
    const select = () => this.#onSelect(concept);
    const circle = svg("circle", { r: radius });
    circle.style.setProperty("--hue", hue(concept.type || ""));
    const attributes = {
      class: "node", role: "button", tabindex: 0, "aria-label": concept.label, transform: `translate(${x} ${y})`,
      onclick: select,
      onkeydown: (event) => (event.key === "Enter" || event.key === " ") && select(),
    };
    return svg("g", attributes, circle, svg("text", { y: radius + 15 }, shorten(concept.label)));
  }

  #fit() {
    const { clientWidth, clientHeight } = this.#root;
    if (!clientWidth || !clientHeight) return;
    const box = this.#root.getBBox();
    const scale = Math.max(0.8, (box.width + 40) / clientWidth, (box.height + 40) / clientHeight);
    this.#view = { x: box.x + box.width / 2, y: box.y + box.height / 2, scale };
    this.#move(0, 0);
  }

  /** Pans by so many pixels, and zooms out by a factor. */
  #move(dx, dy, factor = 1) {
    const view = this.#view;
    view.x += dx * view.scale;
    view.y += dy * view.scale;
    view.scale = Math.min(20, Math.max(0.2, view.scale * factor));
    const [width, height] = [this.#root.clientWidth * view.scale, this.#root.clientHeight * view.scale];
    this.#root.setAttribute("viewBox", `${view.x - width / 2} ${view.y - height / 2} ${width} ${height}`);
  }
}

// The current user's memory: the graph, and the facts of one concept with their history.

import { address, call, session } from "./api.js";
import { $, el, guarded, plain, plural, when } from "./dom.js";
import { Graph } from "./graph.js";

const graph = new Graph($("graph"), guarded(select));
let latest = 0; // answers can overtake each other

const asOf = () => $("as-of").value && new Date($("as-of").value).toISOString();
const shared = () => session.operator && $("memory-shared").checked && "true";

function historyEntry({ attribute, value, writtenAt, retiredAt }) {
  const span = retiredAt ? `${when(writtenAt)} to ${when(retiredAt)}` : `since ${when(writtenAt)}`;
  return el("li", { class: retiredAt ? "past" : undefined },
    `${attribute}: ${plain(value)}`, el("span", { class: "faint" }, span));
}

async function erase(what, query) {
  if (!confirm(`Erase ${what} for good, with the stored turns that hold it?`)) return;
  await call("DELETE", address(["memory"], query));
  await refresh();
}

async function select({ label, type, description, facts }) {
  const request = ++latest;
  graph.highlight(label);
  const { history } = await call("GET", address(["memory", "facts"], { concept: label, shared: shared() }));
  if (request !== latest) return;
  const rows = Object.entries(facts ?? {}).flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, plain(value))]);
  $("concept").replaceChildren(...[
    el("div", { class: "line" }, el("h2", {}, label), type && el("span", { class: "chip" }, type)),
    description && el("p", {}, description),
    rows.length && el("div", {}, el("h3", {}, asOf() ? `Facts as of ${when(asOf())}` : "Facts"), el("dl", {}, rows)),
    history.length && el("div", {}, el("h3", {}, "History"), el("ol", {}, history.map(historyEntry).reverse())),
    !shared() && el("div", { class: "controls" },
      el("button", { class: "danger", onclick: guarded(() => erase(`“${label}”`, { concept: label })) }, "Erase")),
  ].filter(Boolean));
}

export async function refresh() {
  const request = ++latest;
  const query = $("memory-search").value.trim();
  const { concepts, edges, truncated } =
    await call("GET", address(["memory", "graph"], { query, as_of: asOf(), shared: shared() }));
  if (request !== latest) return;
  graph.draw(concepts, edges);
  $("erase-user").hidden = Boolean(shared());
  const more = truncated ? "; search to see others" : "";
  $("memory-count").textContent = `${plural(concepts.length, "concept")}, ${plural(edges.length, "edge")}${more}`;
  const nothing = query || asOf() ? "Nothing matches." : "Nothing is remembered yet.";
  $("concept").replaceChildren(el("p", { class: "faint" },
    concepts.length ? "Choose a concept to see its facts and their history." : nothing));
}

let typing;
$("memory-filter").addEventListener("submit", (event) => event.preventDefault());
$("memory-filter").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(guarded(refresh), 200);
});
$("as-of-now").addEventListener("click", guarded(() => {
  $("as-of").value = "";
  return refresh();
}));
$("erase-user").addEventListener("click", guarded(() => erase("all of this user's memory", { all: "true" })));

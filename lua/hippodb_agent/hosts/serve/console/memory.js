// A user's memory: the concepts as a list to search, and the messages that were logged.

import { go, here, href } from "./address.js";
import { conceptPane } from "./concept.js";
import { PAGE, action, download, offsetOf, pagedList, searchField } from "./controls.js";
import { chip, el, empty, marked } from "./dom.js";
import { offerErasure } from "./erasing.js";
import { joined, plain, userName, when } from "./format.js";

const BEFORE_MATCH = 24;
const MESSAGE_LENGTH = 600;

/** The text from a little before where it holds `part`. */
function around(text, part) {
  const start = part ? text.toLowerCase().indexOf(part.trim().toLowerCase()) - BEFORE_MATCH : 0;
  return `${start > 0 ? "…" : ""}${text.substr(Math.max(start, 0), MESSAGE_LENGTH)}${text.length - Math.max(start, 0) > MESSAGE_LENGTH ? "…" : ""}`;
}

/** What a concept holds, with whatever matches first. */
function gist({ description, facts = {}, pastFacts = {}, timeline = [], aliases = [], tags = [] }, part = "") {
  const lines = (object, verb) => Object.entries(object).map(([name, value]) => `${name}${verb} ${plain(value)}`);
  const current = [...lines(facts, ":"), description].filter(Boolean);
  const match = part && [...current, ...lines(pastFacts, " was"), ...timeline.map(({ event }) => event), ...aliases, ...tags]
    .find((line) => line.toLowerCase().includes(part.trim().toLowerCase()));
  return match ? around(match, part) : around(joined(current));
}

/** The field counts in seconds and memory in milliseconds, so a second means its end. */
function asOfField(scope) {
  const field = el("input", { type: "datetime-local", step: 1 });
  const choose = (as_of) => go({ ...here(), as_of, page: undefined }, { replace: true });
  const now = el("button.quiet", { onclick: () => choose(undefined) }, "Now");
  function follow() {
    const date = new Date(here().as_of);
    now.hidden = !here().as_of;
    if (document.activeElement === field) return;
    field.value = isNaN(date) ? "" : new Date(date - date.getTimezoneOffset() * 60000).toISOString().slice(0, 19);
  }
  field.addEventListener("change", () => choose(field.value && new Date(Date.parse(field.value) + 999).toISOString()));
  scope.listen(window, "hashchange", follow);
  follow();
  return el(".line", el("label.line.grow", el("span.faint", "As of"), field), now);
}

function concepts(scope, { place, canErase }, shared) {
  const detail = el(".detail");
  const open = scope.pane(detail);
  const view = el(".split",
    el("section.master", searchField(scope, "Search memory"), asOfField(scope), pagedList(scope, {
      label: "Concepts",
      nothing: "Nothing is remembered.",
      reads: ["as_of"],
      when: (change) => place.isTouchedBy(change),
      async read(address, signal) {
        const query = { query: address.q, as_of: address.as_of, shared, offset: offsetOf(address), limit: PAGE };
        const { concepts: items, total } = await place.get(["memory", "concepts"], query, signal);
        return { items, total };
      },
      keyOf: ({ id }) => id,
      row: (concept, address) => el("a.row", { href: href({ ...address, id: concept.id }), "aria-current": concept.id === address.id && "true" },
        el("span.line", el("span.title", marked(concept.label, address.q)), concept.type && chip(concept.type.toLowerCase())),
        el("span.faint.brief", marked(gist(concept, address.q), address.q))),
    })),
    detail);
  view.navigate = ({ id, as_of }) => {
    view.dataset.front = id ? "detail" : "master";
    open([id, as_of], (inner) => (id ? conceptPane(inner, { place, canErase: canErase && !shared }, { id, as_of, shared })
      : empty("Choose a concept", "Its facts, their sources, its events and its links appear here.")), {});
  };
  return view;
}

const messages = (scope, { place, canErase }) => el(".page.messages", searchField(scope, "Search messages"), pagedList(scope, {
  label: "Logged messages",
  nothing: "No messages are logged.",
  when: (change) => place.isTouchedBy(change),
  async read(address, signal) {
    const { messages: items, total } = await place.get(["memory", "messages"], { query: address.q, offset: offsetOf(address), limit: PAGE }, signal);
    return { items, total };
  },
  keyOf: ({ id, at }) => id ?? at,
  row: ({ id, request, reply, at, conversation }, { q }) => el("article.card",
    el("dl", el("dt", "User"), el("dd", marked(around(request, q), q)), reply && [el("dt", "Agent"), el("dd", marked(around(reply, q), q))]),
    el(".controls", el("span.faint", when(at)),
      conversation && el("a.faint", { href: href(place.at("chat", { id: conversation, turn: parseInt(id, 10) || undefined })) }, "Open the conversation"),
      el("span.grow"),
      canErase && id && action("button.quiet.danger", "Erase", () => offerErasure(scope, place, { subject: { id }, what: "this message", quote: around(request) })))),
}));

export const eraseUser = (scope, place) => offerErasure(scope, place, { subject: { all: "true" }, what: "all conversations and memory" });

export function memory(scope, { me, about, place }) {
  if (!about.memory) return empty("This agent has no memory", "MEMORY is off.");
  const isCommon = about.memory_scope === "agent";
  const context = { place, canErase: me.operator || !isCommon };
  const body = el(".detail");
  const open = scope.pane(body);
  const tabs = Object.entries({ "": "Concepts", messages: "Messages", ...(me.operator && !isCommon && { shared: "The agent's own" }) })
    .map(([tab, title]) => [tab, el("a", { href: href(place.at("memory", { tab })) }, title)]);
  const save = async () => download("memory.jsonl", (await place.get(["memory"])).text);
  const screen = el(".sheet",
    el(".head.wrapping", el("h1", me.operator ? `Memory of ${userName(place.user)}` : "Memory"),
      el("nav.tabs.grow", { "aria-label": "Parts of memory" }, tabs.map(([, link]) => link)),
      action("button.quiet", "Export", save),
      action("button.quiet.danger", "Erase everything", () => eraseUser(scope, place))),
    body);
  screen.navigate = (address) => {
    const { tab = "" } = address;
    for (const [name, link] of tabs) link.ariaCurrent = name === tab ? "page" : null;
    open(tab, (inner) => (tab === "messages" ? messages(inner, context) : concepts(inner, context, tab === "shared" ? "true" : undefined)), address);
  };
  return screen;
}

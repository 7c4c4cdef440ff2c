// The chat screen: the conversations, the one that is open, and the turn that is being inspected.

import { go, href } from "./address.js";
import { PAGE, offsetOf, pagedList, searchField } from "./controls.js";
import { el, icon, marked } from "./dom.js";
import { when } from "./format.js";
import { inspector } from "./inspector.js";
import { newId } from "./session.js";
import { thread } from "./thread.js";

const conversationList = (scope, place) => pagedList(scope, {
  label: "Conversations",
  nothing: "No conversations yet.",
  when: (change) => place.isTouchedBy(change),
  async read(address, signal) {
    const query = { query: address.q, offset: offsetOf(address), limit: PAGE + 1 };
    const { conversations } = await place.get(["conversations"], query, signal);
    return { items: conversations.slice(0, PAGE), hasMore: conversations.length > PAGE };
  },
  keyOf: ({ conversation }) => conversation,
  row: ({ conversation: id, title, updated }, { q, page, id: open }) =>
    el("a.row", { href: href(place.at("chat", { id, q, page })), "aria-current": id === open && "true" },
      el("span.title", marked(title || id, q)), el("span.faint", when(updated))),
});

export function chat(scope, context) {
  const { me, place } = context;
  const [middle, right] = [el(".detail"), el(".aside")];
  const [openThread, openInspector] = [scope.pane(middle), scope.pane(right)];
  const screen = el(".split.chat",
    el("section.master", { "aria-label": "Conversations" },
      el(".head", el("h1", "Chat"),
        el("button", { onclick: () => go(place.at("chat", { id: newId() })), "aria-label": "New conversation" }, icon("add"), "New")),
      searchField(scope, "Search conversations"),
      conversationList(scope, place)),
    middle, right);
  screen.navigate = (address) => {
    const { id } = address;
    const turn = me.operator && id && parseInt(address.inspect, 10);
    screen.dataset.front = turn ? "aside" : id ? "detail" : "master";
    openThread([id], (inner) => thread(inner, context, id), address);
    openInspector([id, turn], (inner) => turn && inspector(inner, place, id, turn));
  };
  return screen;
}

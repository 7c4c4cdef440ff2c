// The agent's users, for an operator.

import { href } from "./address.js";
import { Place } from "./api.js";
import { PAGE, action, offsetOf, pagedList, searchField } from "./controls.js";
import { el, marked } from "./dom.js";
import { plural, when } from "./format.js";
import { eraseUser } from "./memory.js";

export function users(scope, { place: { agent } }) {
  const guestNote = el("p.faint");
  function row({ user, conversations, updated }, { q }) {
    const place = new Place(agent, user);
    const link = (screen, title) => el("a.button.quiet", { href: href(place.at(screen)) }, title);
    return el(".card.user",
      el(".grow", el("strong", user ? marked(user, q) : "The local user"),
        el("p.faint", `${plural(conversations, "conversation")} · last active `, when(updated))),
      el(".controls", link("chat", "Conversations"), link("memory", "Memory"), link("rules", "Rules"),
        action("button.quiet.danger", "Erase", () => eraseUser(scope, place))));
  }
  return el(".page", el(".head", el("h1", "Users")), searchField(scope, "Search users"), pagedList(scope, {
    label: "Users",
    nothing: "Nobody has had a conversation yet.",
    when: (change) => change.agent === agent,
    async read(address, signal) {
      const query = { query: address.q, offset: offsetOf(address), limit: PAGE };
      const { users: items, total, guests } = await new Place(agent).get(["users"], query, signal);
      guestNote.textContent = guests ? `There ${guests === 1 ? "is" : "are"} also ${plural(guests, "guest")}, with one conversation each and no memory.` : "";
      return { items, total };
    },
    keyOf: ({ user }) => user,
    row,
  }), guestNote);
}

// One concept: its facts with their sources and history, its events, and its links both ways.

import { go, here, href } from "./address.js";
import { action } from "./controls.js";
import { chip, el, empty, fold, icon, marked, show } from "./dom.js";
import { offerErasure } from "./erasing.js";
import { count, exactly, plain } from "./format.js";
import { neighbourhood } from "./graph.js";

const section = (title, ...content) => el("section.stack", { "aria-label": title }, el("h3", title), content);

/** An origin starts with the id of its turn. In a memory that users share, a source does not name its conversation. */
function sourceLinks(place, sources = []) {
  return sources.filter(({ session }) => session && !session.endsWith(":")).map(({ session: id, origin }) => {
    const turn = parseInt(origin, 10) || undefined;
    return el("a", { href: href(place.at("chat", { id, turn })), title: `In the conversation ${id}` }, turn ? `Turn ${turn}` : "Conversation");
  });
}

function holdsAt(asOf, { writtenAt, retiredAt }) {
  const moment = asOf ? Date.parse(asOf) : Infinity;
  return Date.parse(writtenAt) <= moment && !(retiredAt && Date.parse(retiredAt) <= moment);
}

function factTable(rows, { place, address, erase }) {
  const moment = (time) => time && el("a", { href: href({ ...address, as_of: time }), title: "Show memory as it was then" }, exactly(time));
  const hasEnd = rows.some(({ retiredAt }) => retiredAt);
  const heads = ["Attribute", "Value", "Since", hasEnd && "Until", "Source"].filter(Boolean);
  return el("table.facts", el("thead", el("tr", heads.map((head) => el("th", head)), el("td"))),
    el("tbody", rows.map(({ attribute, value, writtenAt, retiredAt, sources }) => el("tr",
      el("th", { scope: "row" }, marked(attribute, address.q)),
      el("td.value", marked(plain(value), address.q)),
      el("td.faint", moment(writtenAt)),
      hasEnd && el("td.faint", moment(retiredAt)),
      el("td.faint", el(".chips", sourceLinks(place, sources))),
      el("td.end", erase && action("button.quiet.danger", "Erase",
        () => erase({ attribute, value }, "this fact", `${attribute}: ${plain(value)}`), { "aria-label": `Erase ${attribute}: ${plain(value)}` }))))));
}

function linkList(title, links, hrefOf) {
  const total = links[0]?.total ?? links.length;
  return el(".stack", el("h4", `${title} (${total > links.length ? `the strongest ${links.length} of ` : ""}${count(total)})`),
    el("ul.links", links.map((link) => el("li", el("a", { href: hrefOf(link) }, link.label), " ",
      el("span.faint", link.description ?? link.edgeType?.toLowerCase().replaceAll("_", " "))))));
}

function conceptView(scope, { place, canErase }, concept, address) {
  const { id, label, type, description, aliases = [], tags = [], facts = {}, history, events, linked, incoming } = concept;
  const hrefOf = (link) => href({ ...address, id: link.id });
  const leave = () => go({ ...here(), id: undefined }, { replace: true });
  const erase = canErase && ((subject, what, quote, onErased) =>
    offerErasure(scope, place, { subject: { concept: id, ...subject }, what, quote: quote ? `${label} · ${quote}` : label, onErased }));
  const held = history?.filter((fact) => holdsAt(address.as_of, fact)) ?? Object.entries(facts).map(([attribute, value]) => ({ attribute, value }));
  const others = history?.filter((fact) => !held.includes(fact)).reverse() ?? [];
  const table = (rows) => factTable(rows, { place, address, erase });
  return el(".page",
    el(".head.wrapping",
      el("a.button.quiet.narrow-only", { href: href({ ...address, id: undefined }), "aria-label": "All concepts" }, icon("back")),
      el("h2", marked(label, address.q)), type && chip(type.toLowerCase(), "accent"), el("span.grow"),
      erase && action("button.danger", "Erase the concept", () => erase({}, "this concept", undefined, leave))),
    description && el("p.prose", marked(description, address.q)),
    aliases.length + tags.length > 0 && el(".chips", aliases.map((alias) => chip(`also ${alias}`)), tags.map((tag) => chip(tag))),
    section(address.as_of ? `Facts as of ${exactly(address.as_of)}` : "Facts", held.length ? table(held) : el("p.faint", "None."),
      others.length > 0 && fold("history", `History (${count(others.length)})`, () => table(others))),
    events.length > 0 && section("Events", el("dl", events.map(({ date, event, detail }) =>
      [el("dt", date), el("dd", marked(event, address.q), detail && el("p.faint", marked(detail, address.q)))]))),
    linked.length + incoming.length > 0 && section("Links", neighbourhood(concept, hrefOf),
      el(".columns", linkList("From", incoming, hrefOf), linkList("To", linked, hrefOf))));
}

export function conceptPane(scope, context, { id, as_of, shared }) {
  const { place } = context;
  const view = el("");
  let concept;
  const draw = () => show(view, concept && [concept, here()], () => (concept.isGone
    ? empty("This concept is not in memory", el("a", { href: href({ ...here(), id: undefined }) }, "Back to the list"))
    : conceptView(scope, context, concept, here())));
  const { status } = scope.watch({
    when: (change) => place.isTouchedBy(change),
    read: (signal) => place.get(["memory", "concept"], { concept: id, as_of, shared }, signal).catch((error) => {
      if (error.status !== 404) throw error;
      return { isGone: true };
    }),
    draw(read) {
      concept = read;
      draw();
    },
  });
  return Object.assign(el(".scroll", status, view), { navigate: draw });
}

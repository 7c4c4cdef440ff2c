// All that waits for a person, in every agent, and what became of the latest.

import { given } from "./address.js";
import { call } from "./api.js";
import { el, empty, fill, sync } from "./dom.js";
import { plural, problem } from "./format.js";
import { proposalCard } from "./rules.js";
import { waitCard } from "./waits.js";

const OUTCOMES = 30;
const BATCH = 50;

export const readInbox = (signal, outcomes) => call("GET", `api/inbox?${given({ outcomes })}`, { signal });

const keyOf = ({ agent, id }) => JSON.stringify([agent, id]);

export function inbox(scope, { me }) {
  const [open, note, past] = [el(".cards"), el(""), el(".cards")];
  const pastSection = el("section.stack", { hidden: true }, el("h2", "Settled lately"), past);
  // Whatever has waited on this page stays where it was, and what is new comes after it.
  const seen = new Map();
  let room = BATCH;
  const card = (item) => (item.kind === "rule" ? proposalCard(item) : waitCard(me, item, { hasOrigin: true }));

  function draw(read) {
    const { waiting, settled, failures } = read;
    const now = new Map([...settled, ...waiting].map((item) => [keyOf(item), item]));
    for (const [key, item] of seen) {
      if (now.has(key)) seen.set(key, now.get(key));
      else if (!item.outcome && !failures.some(({ agent }) => agent === item.agent)) seen.set(key, { ...item, outcome: { status: "gone" } });
    }
    const unseen = waiting.filter((item) => !seen.has(keyOf(item)));
    for (const item of unseen.splice(0, Math.max(room - seen.size, 0))) seen.set(keyOf(item), item);
    sync(open, [...seen.values()], keyOf, card);
    sync(past, settled.filter((item) => !seen.has(keyOf(item))), keyOf, card);
    pastSection.hidden = !past.firstChild;
    const more = () => {
      room += BATCH;
      draw(read);
    };
    fill(note, failures.map(({ agent, code }) => problem({ message: `${agent} could not be asked (${code}), so its part is missing.` })),
      unseen.length > 0 && el("button", { onclick: more }, `Show more (${plural(unseen.length, "other")})`),
      seen.size + failures.length === 0 && empty("Nothing is waiting", "Approvals, questions and proposed rules of all agents appear here."));
  }

  const { status } = scope.watch({ when: () => true, read: (signal) => readInbox(signal, OUTCOMES), draw });
  return el(".page", el(".head", el("h1", "Inbox")), open, status, note, pastSection);
}

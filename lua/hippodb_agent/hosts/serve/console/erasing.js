// Erasing from memory: the preview, the question and the report.

import { announce } from "./changes.js";
import { confirm, toast } from "./controls.js";
import { el } from "./dom.js";
import { listed, plural, userName } from "./format.js";
import { kept } from "./session.js";

const NOUNS = {
  concepts: "concept", facts: "fact", events: "event", edges: "link", messages: "logged message",
  conversations: "conversation", turns: "turn", parts: "mention", subagent_turns: "sub-agent's turn",
};

const counted = (erased) => Object.entries(erased).filter(([name, number]) => number > 0 && name !== "fabrics")
  .map(([name, number]) => plural(number, NOUNS[name] ?? name.replace(/s$/, "").replaceAll("_", " ")));

export const erasedWords = (erased) => listed(counted(erased)) || "nothing";

export const erasedList = (erased) => el(".stack", el("h4", "What will go"),
  counted(erased).length ? el("ul", counted(erased).map((words) => el("li", words))) : el("p", "Nothing is stored."));

/** Shows what erasing `subject` in `place` would take, and asks. `onErased` runs only if `scope` still stands. */
export async function offerErasure(scope, place, { subject, what, quote, onErased }) {
  const preview = await place.delete(["memory"], { ...subject, preview: "true" });
  confirm(scope, {
    title: `Erase ${what} of ${userName(place.user)}?`,
    body: [quote && el("blockquote", quote), erasedList(preview.erased), el("p.faint", `From ${place.agent}. This cannot be undone.`)],
    verb: "Erase",
    async run() {
      const { erased } = await place.delete(["memory"], subject);
      if (subject.all) kept.drop(place.prefix);
      if (!scope.signal.aborted) onErased?.();
      announce({ ...place });
      toast(`Erased for ${userName(place.user)}: ${erasedWords(erased)}.`);
    },
  });
}

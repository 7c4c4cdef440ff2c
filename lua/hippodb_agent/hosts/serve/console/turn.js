// A stored turn: what was said, each call, the sources, how it ended and what it cost.

import { fileChip } from "./composer.js";
import { chip, el, fold, icon } from "./dom.js";
import { count, dollars, duration, joined, plain, plural, problem, when } from "./format.js";
import { markdown } from "./markdown.js";
import { resultTree, tree } from "./tree.js";

const ENDINGS = {
  stopped: "Stopped.",
  cancelled: "Cancelled.",
  max_rounds: "The turn reached its limit of rounds.",
  over_budget: "The turn went over its budget.",
  interrupted: "The server stopped during this turn.",
  superseded: "The conversation went on while this waited.",
  expired: "What this turn waited for has expired.",
  rewound: "A message was taken back here. These calls had already run, and are not undone.",
  undefined: "This turn has not ended. It is running elsewhere, or the server stopped during it.",
};
const CAUSES = { schedule: "A schedule", reminder: "A reminder", approval: "A decision", question: "An answer", expiry: "An expiry" };
/** The causes whose message a person could have written. The others have a notice that is meant for the model. */
const WORDED = ["schedule", "reminder"];
const STATES = { failed: ["failed", "bad"], unknown: ["may have taken effect", "warn"] };

export const bubble = (text, ...attached) => el(".said", attached.flat().some(Boolean) && el(".chips", attached), el("p", text));

export const maskChips = (masks) => Object.entries(masks ?? {}).map(([kind, number]) => chip(`masked ${kind} × ${number}`, "accent"));

/** One line for a call. It opens on the arguments and the result, for a caller who was given them. */
export function callRow({ id, name, args, result, cut, state, ms }) {
  const brief = Object.entries(args ?? {}).map(([key, value]) => `${key}: ${plain(value)}`).join(", ");
  const line = [icon(state), el("code", name), el("span.brief", brief), STATES[state] && chip(...STATES[state]),
    ms !== undefined && el("span.faint", duration(ms))];
  return el(".call", !args ? el(".line", line) : fold(id, line, () => [
    el("h4", "Arguments"), tree(args),
    result !== undefined && [el("h4", cut ? "The start of the result" : "Result"), resultTree(result)],
  ]));
}

function sourceList(sources) {
  const place = ({ source, page, line }) => joined(source, page && `page ${page}`, line && `line ${line}`);
  return el(".sources", el("h4", "Sources"), sources.map((source, index) => fold(`source ${index}`,
    [icon("file"), el("span.brief", place(source)), source.cited && chip("cited", "good")],
    () => el("blockquote", source.text))));
}

function figures({ at, ms, usage, cost, retries }) {
  const spent = joined(ms > 0 && duration(ms),
    usage && `${plural(usage.input + usage.output, "token")}${usage.cached ? ` (${count(usage.cached)} cached)` : ""}`,
    cost > 0 && dollars(cost), retries && `retried ${plural(retries, "time")}`);
  return el("span.faint.figures", when(at), at && spent && " · ", spent);
}

/** The names of the files that came with a turn's message. */
export const attachmentsOf = ({ sources = [], images }) =>
  [...new Set(sources.filter(({ attachment }) => attachment).map(({ source }) => source)), ...(images ? [plural(images, "image")] : [])];

/** `controls` go beneath the turn, and `retry` beside its error. */
export function turnView(turn, { controls, retry }) {
  const { steps, status, cause, error } = turn;
  const sources = (turn.sources ?? []).filter(({ attachment, cited }) => cited || !attachment);
  const step = ({ role, text, calls }, index) => {
    if (role !== "user") return [text && markdown(text), calls && el(".calls", calls.map(callRow))];
    if (index > 0 || !cause || cause === "background") return bubble(text, index === 0 && attachmentsOf(turn).map((name) => fileChip(name)));
    return el("p.note", `${CAUSES[cause] ?? `An event (${cause})`} began this turn.`, WORDED.includes(cause) && ` “${text}”`);
  };
  return {
    body: el(".body", steps.map(step), sources.length > 0 && sourceList(sources)),
    foot: el(".foot",
      status === "failed" ? problem(error ?? { message: "This turn failed." }, retry) : ENDINGS[status] && el("p.note", ENDINGS[status]),
      el(".line", figures(turn), maskChips(turn.masks), el(".controls", controls))),
  };
}

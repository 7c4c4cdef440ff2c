// A turn's rounds, for an operator: what the model was sent, what it answered, and what each step cost.

import { go, here } from "./address.js";
import { changes } from "./changes.js";
import { action, copyButton } from "./controls.js";
import { chip, el, fill, fold, icon, pairs, show, sync } from "./dom.js";
import { count, dollars, duration, exactly, joined, plural } from "./format.js";
import { offerScenario } from "./scenario.js";
import { resultTree, tree } from "./tree.js";
import { maskChips } from "./turn.js";

const sum = (items, valueOf) => items.reduce((total, item) => total + (valueOf(item) ?? 0), 0);

/** The rounds and their calls in order, each with its place in time. A round's calls begin together. */
function stepsOf(rounds) {
  const steps = [];
  let now = 0;
  for (const round of rounds) {
    const calls = round.reply?.calls ?? [];
    steps.push({ key: `round ${round.round}`, round, start: now, ms: round.ms });
    now += round.ms ?? 0;
    steps.push(...calls.map((call) => ({ key: `call ${round.round} ${call.id}`, call, start: now, ms: call.ms })));
    now += Math.max(0, ...calls.map(({ ms }) => ms ?? 0));
  }
  return { steps: steps.map((step) => ({ ...step, total: now })), total: now };
}

function totals({ rounds, total }) {
  const tokens = (name) => sum(rounds, ({ usage }) => usage?.[name]);
  const hasCost = rounds.some(({ cost }) => cost !== undefined);
  const tile = (name, value) => el(".tile", el("dt", name), el("dd", value));
  return el("dl.tiles",
    tile("Time", duration(total)),
    tile("Cost", hasCost ? dollars(sum(rounds, ({ cost }) => cost)) : "Unknown"),
    tile("Retries", count(sum(rounds, ({ retries }) => retries))),
    tile("Tokens in", count(tokens("input"))),
    tile("Cache hits", `${Math.round((100 * tokens("cached")) / (tokens("input") || 1))}%`),
    tile("Tokens out", count(tokens("output"))));
}

function bar({ start, ms = 0, total }) {
  const span = el("span");
  Object.assign(span.style, { left: `${(100 * start) / (total || 1)}%`, width: `${(100 * ms) / (total || 1)}%` });
  return el("span.bar", span);
}

const part = (title, content) => content && [el("h4", title), content];

function roundDetails({ at, usage, cost, retries, masks, tools, added, compacted, request, missing, reply, error }) {
  return [
    pairs([
      ["Began", at && exactly(at)],
      ["Tokens", usage && joined(`${count(usage.input)} in`, usage.cached > 0 && `${count(usage.cached)} of them cached`,
        usage.cache_write > 0 && `${count(usage.cache_write)} written to the cache`, `${count(usage.output)} out`)],
      ["Cost", cost !== undefined && dollars(cost)],
      ["Retries", retries > 0 && count(retries)],
      ["Ended", error ?? reply?.finish],
      ["History", compacted && "Compacted just before this round"],
    ]),
    part("Masked", masks && el(".chips", maskChips(masks))),
    part("Recall and notes", added && el("pre", added)),
    part("Tools offered", tools?.length > 0 && el(".chips", tools.map((name) => chip(name)))),
    part("Thinking", reply?.thinking && el("pre", reply.thinking)),
    part("Reply", reply?.text && el("pre", reply.text)),
    el(".line", el("h4.grow", "The request, as it was sent"), request && copyButton("Copy", () => JSON.stringify(request, null, 2))),
    request ? tree(request) : el("p.faint", `It cannot be shown: ${missing}.`),
  ];
}

function stepRow(step) {
  const { key, round, call, ms } = step;
  const name = round
    ? [el("strong", `Round ${round.round}`), el("span.brief", round.model), round.error && chip(round.error, "bad")]
    : [icon(call.result === undefined ? "open" : call.is_error ? "failed" : "done"), el("code.brief", call.name)];
  const details = () => round ? roundDetails(round)
    : [part("Arguments", tree(call.args)), part("Result, as the model read it", call.result !== undefined && resultTree(call.result))];
  return el(round ? "li.step" : "li.step.tool",
    fold(key, [el("span.name", name), bar(step), el("span.faint.ms", ms === undefined ? "…" : duration(ms))], details));
}

export function inspector(scope, place, conversation, turn) {
  const [summary, list, note] = [el(""), el("ol.steps"), el("")];
  const isMine = (change) => place.isTouchedBy(change) && (change.conversation ?? conversation) === conversation;
  const { status, onNews } = scope.watch({
    when: isMine,
    read: (signal) => place.get(["conversations", conversation, "trace"], { turn }, signal).catch((error) => {
      if (error.status !== 404) throw error;
      return { rounds: [] };
    }),
    draw({ rounds }) {
      const { steps, total } = stepsOf(rounds);
      show(summary, rounds.length > 0 && { total, rounds: rounds.map(({ usage, cost, retries }) => ({ usage, cost, retries })) }, totals);
      sync(list, steps, ({ key }) => key, stepRow);
      fill(note, el("p.faint", rounds.length ? `${plural(rounds.length, "round")}. Values are masked, as the model saw them.`
        : "Nothing is stored of this turn."));
    },
  });
  scope.listen(changes, "progress", onNews);
  const close = () => go({ ...here(), inspect: undefined });
  const title = el("h2.grow", { tabindex: -1 }, `Turn ${turn}`);
  queueMicrotask(() => title.focus());
  return el("section.inspector", { "aria-label": "Turn details", onkeydown: ({ key }) => key === "Escape" && close() },
    el(".head", title,
      action("button", "Save as a scenario", () => offerScenario(scope, place, conversation, turn)),
      el("button.quiet", { onclick: close, "aria-label": "Close the details" }, icon("close"))),
    el(".scroll.stack", status, summary, list, note));
}

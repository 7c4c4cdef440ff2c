// Writes a conversation, up to one of its turns, as a scenario for `hippo test`.

import { copyButton, dialog, download } from "./controls.js";
import { el } from "./dom.js";

const NAME_LENGTH = 60;

/** JSON is YAML, but for a few characters that YAML takes for line ends or refuses. */
const yaml = (value) => JSON.stringify(value)
  .replace(/[\x7f-\x9f\u2028\u2029\ufffe\uffff]/g, (odd) => `\\u${odd.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** What a turn did, as what is expected of it. */
function stepOf({ steps, status }, waits) {
  const calls = steps.flatMap((step) => step.calls ?? []);
  const good = calls.filter(({ state }) => state === "done" || state === "open");
  const approvals = waits.filter(({ kind }) => kind === "approval");
  const decision = approvals.map(({ outcome }) => outcome?.status).find((each) => each === "approved" || each === "denied");
  const names = (items) => items.length > 0 && [...new Set(items.map(({ name, tool }) => name ?? tool))];
  const expected = {
    tools: names(good),
    no_tools: calls.length === 0,
    args: good.length > 0 && Object.fromEntries(good.map(({ name, args }) => [name, args])),
    approvals: names(approvals),
    status: status === "waiting" && status,
  };
  return [["message", steps[0].text], ...Object.entries(expected).filter(([, value]) => value),
    ...(decision ? [["approve", decision === "approved"]] : [])];
}

export async function offerScenario(scope, place, conversation, last) {
  const { turns, waits } = await place.get(["conversations", conversation, "turns"], { from: 0 });
  const asked = turns.filter(({ id, cause, steps }) => id <= last && !cause && steps[0]?.role === "user");
  if (asked.length === 0) throw new Error("A scenario needs a stored turn that the user began.");
  const steps = asked.map((turn) => stepOf(turn, waits.filter(({ turn_id }) => turn_id === turn.id)));
  const lines = [`- name: ${yaml([...asked.at(-1).steps[0].text].slice(0, NAME_LENGTH).join(""))}`, "  steps:",
    ...steps.flatMap((step) => step.map(([name, value], index) => `    ${index ? " " : "-"} ${name}: ${yaml(value)}`))];
  const field = el("textarea.code", { rows: 14, "aria-label": "Scenario", spellcheck: "false" }, `${lines.join("\n")}\n`);
  dialog(scope, "Save as a scenario", (close) => [
    el("p", "Add this to the agent's ", el("code", "spec/scenarios.yaml"), ", and run it with ", el("code", "hippo test --live"),
      ". It holds the user's own words, so read it before you share it."),
    field,
    el(".controls.end", el("button", { onclick: close }, "Close"), copyButton("Copy", () => field.value),
      el("button.primary", { onclick: () => download("scenarios.yaml", field.value) }, "Download")),
  ]);
}

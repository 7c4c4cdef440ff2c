// The card of something that waits for a person: an approval, a question or a sign-in.

import { href } from "./address.js";
import { answerField } from "./answer-form.js";
import { Place } from "./api.js";
import { announce } from "./changes.js";
import { action } from "./controls.js";
import { chip, el, fill, fold, pairs } from "./dom.js";
import { plain, problem, userName, when } from "./format.js";
import { markdown, outsideLink } from "./markdown.js";
import { resultTree } from "./tree.js";

const VERBS = { approved: "Approved", denied: "Denied", answered: "Answered", expired: "Expired", withdrawn: "Withdrawn", gone: "No longer waiting" };

/** What became of the call itself. How the rest of its turn went says nothing about that. */
function verdict({ status, call: made }) {
  if (status === "gone") return undefined;
  if (status !== "approved" && status !== "answered") return chip("The call did not go on");
  if (!made) return chip("The call has not ended", "warn");
  if (made.outcome === "unknown") return chip("Unknown: it may have taken effect", "warn");
  return made.is_error ? chip("The call failed", "bad") : chip("The call succeeded", "good");
}

function outcomeOf({ outcome }) {
  const { status, by, reason, decided_at, call: made } = outcome;
  const cause = made?.is_error && status !== "denied" && made.result?.error;
  return [
    el(".line", el("strong", VERBS[status] ?? status, by && ` by ${by}`), el("span.faint", when(decided_at)), verdict(outcome)),
    reason && el("blockquote", reason),
    cause ? el("p.bad", plain(cause))
      : made?.result !== undefined && status === "approved" && fold("result", "Result", () => resultTree(plain(made.result))),
  ];
}

/** Who waits, where and since when, for a card that stands outside its conversation. */
export const originLine = ({ agent, user, conversation, turn_id: turn }, time) => el("p.faint.origin",
  chip(agent), `For ${userName(user)}`, when(time),
  conversation && el("a", { href: href(new Place(agent, user).at("chat", { id: conversation, turn })) }, "Open the conversation"));

function controlsOf(me, wait, settle) {
  const place = new Place(wait.agent, wait.user);
  if (wait.kind === "question") {
    const { element, read } = answerField(wait.schema, "Your answer");
    const answer = () => settle(() => place.post(["conversations", wait.conversation, "answers", wait.id], { value: read() }));
    return el("form.stack", element, el(".controls", action("button.primary", "Answer", answer, { type: "submit" })));
  }
  if (wait.kind !== "approval") return wait.url && el("p", outsideLink(wait.url, wait.url));
  if (!me.operator) return el("p.faint", "An operator has to decide this.");
  const reason = el("input.grow", { "aria-label": "Reason", placeholder: "Reason (optional)" });
  const decide = (approve) => () =>
    settle(() => place.post(["approvals", wait.id], { approve, reason: reason.value.trim() || undefined }));
  return el(".controls", action("button.primary", "Approve", decide(true)), action("button.danger", "Deny", decide(false)), reason);
}

/**
 * The card is bound to the id that it was made for. It keeps its place, its height and what it asked once it is settled,
 * so that no other card comes under the pointer.
 */
export function waitCard(me, wait, { hasOrigin } = {}) {
  const [ending, failure, later] = [el(".stack"), el(""), el("")];
  const controls = el("fieldset", !wait.outcome && controlsOf(me, wait, settle));
  const title = wait.kind === "approval" ? ["Approval of ", el("code", wait.tool)]
    : [wait.kind === "question" ? "A question from " : "A request from ", el("code", wait.tool)];
  const card = el("article.card.wait", { tabindex: -1, "data-wait": wait.id },
    el("h3", title, wait.specialist && `, in ${wait.specialist}`),
    hasOrigin && originLine(wait, wait.created_at),
    wait.kind === "approval" ? wait.reason && el("p", wait.reason) : wait.text && markdown(wait.text),
    wait.args && pairs(Object.entries(wait.args).map(([name, value]) => [name, el("code", plain(value))])),
    later, controls, failure, ending);

  async function settle(send) {
    card.focus({ preventScroll: true });
    controls.disabled = true;
    fill(failure);
    await send().catch((error) => card.classList.contains("settled") || fill(failure, problem(error)));
    controls.disabled = false;
    announce({ agent: wait.agent, user: wait.user });
  }

  card.update = (now) => {
    if (!now.outcome) {
      const said = (now.since ?? []).map(({ role, text }) => [role === "user" ? "User" : "Agent", text]);
      return fill(later, said.length > 0 && [el("h4", "Said since"), pairs(said)], now.expires_at && el("p.faint", "Expires ", when(now.expires_at)));
    }
    if (card.isConnected) card.style.minHeight = `${card.getBoundingClientRect().height}px`;
    card.classList.add("settled");
    controls.hidden = true;
    fill(failure);
    fill(ending, outcomeOf(now));
  };
  card.update(wait);
  return card;
}

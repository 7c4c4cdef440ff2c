// Calls that wait for a person.

import { address, call, session } from "./api.js";
import { $, el, empty, guarded, plain } from "./dom.js";

/** A card for one approval. The page hears "decided" after either of its buttons. */
export function approvalCard({ id, tool, args, reason, user, conversation }, withOwner) {
  const decide = (approve) => guarded(async () => {
    controls.replaceChildren(el("span", { class: "faint" }, approve ? "Approving…" : "Denying…"));
    try {
      await call("POST", address(["approvals", id], { user: "" }), { approve });
    } finally {
      document.dispatchEvent(new Event("decided"));
    }
  });
  const controls = el("div", { class: "controls" }, session.operator
    ? [el("button", { class: "primary", onclick: decide(true) }, "Approve"),
      el("button", { class: "danger", onclick: decide(false) }, "Deny")]
    : el("span", { class: "faint" }, "Only an operator can decide this."));
  const rows = Object.entries(args ?? {}).flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, plain(value))]);
  return el("article", { class: "card approval" },
    el("h3", {}, el("code", {}, tool), " needs approval"),
    withOwner && el("p", { class: "faint" }, `${user || "The local user"}, in conversation ${conversation}`),
    reason && el("p", {}, reason),
    el("dl", {}, rows),
    controls);
}

let shown;

export async function refresh() {
  const { approvals } = await call("GET", address(["approvals"], { user: "" }));
  $("approval-count").textContent = approvals.length;
  $("approval-count").hidden = approvals.length === 0;
  const signature = JSON.stringify(approvals);
  if (signature === shown) return; // redrawing would take the focus from a button
  shown = signature;
  $("approvals").replaceChildren(...(approvals.length
    ? approvals.map((approval) => approvalCard(approval, true))
    : [empty("Nothing is waiting", "A call that needs a person's approval appears here.")]));
}

document.addEventListener("decided", guarded(() => {
  shown = undefined;
  return refresh();
}));

// The agent's rules, and those that wait for approval.

import { address, call } from "./api.js";
import { $, el, empty, guarded } from "./dom.js";

function card({ label, kind, state, origin, version, tools, description, spec, code }) {
  const set = (active, name, style) => el("button", {
    class: style,
    onclick: guarded(async () => {
      await call("POST", address(["rules", label], { user: "" }), { active, version });
      await refresh();
    }),
  }, name);
  const exact = code ?? (spec && JSON.stringify(spec, null, 2));
  return el("article", { class: "card" },
    el("div", { class: "line" },
      el("h3", {}, label),
      el("span", { class: "chip" }, kind),
      el("span", { class: state === "active" ? "chip good" : "chip" }, state)),
    description && el("p", {}, description),
    tools?.length && el("p", { class: "faint" }, `Applies to ${tools.join(", ")}`),
    exact && el("details", { open: state === "active" ? undefined : "" },
      el("summary", { class: "faint" }, "What is enforced"), el("pre", {}, exact)),
    origin === "folder"
      ? el("p", { class: "faint" }, "Written in the agent's files; change it there.")
      : el("div", { class: "controls" },
        state !== "active" && set(true, "Approve", "primary"),
        state !== "retired" && set(false, "Retire", "danger")));
}

export async function refresh() {
  const { rules } = await call("GET", address(["rules"], { user: "" }));
  $("rules").replaceChildren(...(rules.length
    ? rules.map(card)
    : [empty("No rules", "Rules from the agent's files, and those that it proposes, appear here.")]));
}

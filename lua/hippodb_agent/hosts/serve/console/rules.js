// The agent's rules and the user's own, and the card of a rule that has been proposed.

import { Place } from "./api.js";
import { announce } from "./changes.js";
import { action, confirm } from "./controls.js";
import { chip, el, fill, fold, sync } from "./dom.js";
import { listed, problem, userName, when } from "./format.js";
import { tree } from "./tree.js";
import { originLine } from "./waits.js";
import { inWords } from "./wording.js";

const KINDS = { hard: "Enforced", soft: "Advice to the model", policy: "Data policy", lock: "Key" };
const STATES = { active: ["Active", "good"], pending: ["Proposed", "warn"], retired: ["Retired"] };

function described(rule) {
  const { label, kind, tools, spec, code, description } = rule;
  return [
    el(".line", el("h3", label), chip(KINDS[kind])),
    el("p", inWords(rule)),
    (spec || code) && description && el("p.faint", `As it was asked for: ${inWords({ description })}`),
    !spec && tools?.length > 0 && el("p.faint", `Applies to ${listed(tools)}.`),
    code ? el("pre", code) : spec && fold("exact", "Exact form", () => tree(spec)),
  ];
}

/** The server acts only on the version that was shown. */
async function setActive(agent, { label, version }, active) {
  await new Place(agent).post(["rules", label], { active, version }).finally(() => announce({ agent, everyone: true }));
}

export function proposalCard(item) {
  const { agent, rule } = item;
  const ending = el("");
  let isDecidedHere;
  function settle(...content) {
    card.style.minHeight = `${card.getBoundingClientRect().height}px`;
    card.classList.add("settled");
    controls.hidden = true;
    fill(ending, content);
  }
  const decide = (active) => async () => {
    card.focus({ preventScroll: true });
    try {
      await setActive(agent, rule, active);
      isDecidedHere = true;
      settle(el(".line", el("strong", active ? "Approved" : "Rejected"), active && chip("The rule is in force", "good")));
    } catch (error) {
      fill(ending, problem(error));
    }
  };
  const controls = el(".controls", action("button.primary", "Approve", decide(true)), action("button.danger", "Reject", decide(false)));
  const card = el("article.card.wait", { tabindex: -1 }, el("h3", "A proposed rule"),
    originLine(item, rule.proposed_at), el(".stack.quoted", described(rule)), controls, ending);
  card.update = ({ outcome }) => outcome && !isDecidedHere && settle(el("strong", "No longer proposed"));
  return card;
}

function ruleCard(scope, place, rule) {
  const { label, version, state, origin, proposed_at, proposed_by } = rule;
  const isOwn = origin === "user";
  const retire = () => confirm(scope, {
    title: isOwn ? `Retire this rule of ${userName(place.user)}?` : "Retire this rule for every user?",
    body: el("blockquote", el("strong", label), el("p", inWords(rule))),
    verb: "Retire",
    run: () => (isOwn ? place.delete(["memory", "rules"], { label, version }).finally(() => announce({ ...place }))
      : setActive(place.agent, rule, false)),
  });
  return el("article.card", described(rule),
    proposed_at && el("p.faint", `Proposed by ${userName(proposed_by)}, `, when(proposed_at)),
    el(".controls", chip(...STATES[state]), el("span.grow"),
      origin === "folder" ? el("span.faint", "Written in the agent's files; change it there.") : [
        state !== "active" && !isOwn && action("button", state === "pending" ? "Approve" : "Restore", () => setActive(place.agent, rule, true)),
        state !== "retired" && action("button.danger", "Retire", retire),
      ]));
}

export function rules(scope, { me, place }) {
  function section(title, nothing, path, isListed) {
    const [cards, note] = [el(".cards"), el("p.nothing", { hidden: true }, nothing)];
    const { status } = scope.watch({
      when: ({ agent }) => agent === place.agent,
      read: (signal) => place.get(path, {}, signal),
      draw(read) {
        const found = read.rules.filter(isListed);
        sync(cards, found, ({ label, origin }) => `${origin === "proposed"} ${label}`, (rule) => ruleCard(scope, place, rule));
        note.hidden = found.length > 0;
      },
    });
    return el("section.stack", { "aria-label": title }, el("h2", title), status, cards, note);
  }
  return el(".page", el(".head", el("h1", "Rules")),
    me.operator && section("For every user", "None yet. Rules from the agent's files, and those that it proposes, appear here.",
      ["rules"], ({ origin }) => origin !== "user"),
    section(me.operator ? `For ${userName(place.user)} alone` : "Your own",
      "None yet. A user makes one by telling the agent how it should always act.", ["memory", "rules"], () => true));
}

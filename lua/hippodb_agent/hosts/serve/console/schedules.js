// A user's turns that start later.

import { href } from "./address.js";
import { announce } from "./changes.js";
import { action, confirm, dialog } from "./controls.js";
import { chip, el, empty, fill, icon, sync } from "./dom.js";
import { exactly, joined, problem, userName } from "./format.js";
import { newId } from "./session.js";

const MOST = 1000;

function offerNew(scope, place) {
  const text = el("textarea", { rows: 3, autofocus: true });
  const at = el("input", { type: "datetime-local" });
  const cron = el("input", { placeholder: "0 9 * * 1-5" });
  const [failure, conversation] = [el(""), newId()];
  const { timeZone: timezone } = Intl.DateTimeFormat().resolvedOptions();
  async function add() {
    if (!text.value.trim()) throw new Error("Write the message that the agent will be sent.");
    if (!at.value === !cron.value.trim()) throw new Error("Give either a time or a cron pattern.");
    const moment = at.value ? { at: new Date(at.value).toISOString() } : { cron: cron.value.trim() };
    await place.post(["schedules"], { text: text.value.trim(), conversation, timezone, ...moment });
    announce({ ...place });
  }
  dialog(scope, `A schedule for ${userName(place.user)}`, (close) => el("form.stack",
    el("label.field", el("span", "Message"), text),
    el("label.field", el("span", "Once, at"), at),
    el("label.field", el("span", "Or repeating, by cron"), cron),
    el("p.faint", `Times are in ${timezone}.`),
    failure,
    el(".controls.end", el("button", { type: "button", onclick: close }, "Cancel"),
      action("button.primary", "Schedule", () => add().then(close, (error) => fill(failure, problem(error))), { type: "submit" }))));
}

function scheduleCard(scope, place, { id, text, conversation, at, cron, timezone, reminder }) {
  const remove = () => confirm(scope, {
    title: `Remove this schedule of ${userName(place.user)}?`,
    body: el("blockquote", text),
    verb: "Remove",
    run: () => place.delete(["schedules", id]).finally(() => announce({ ...place })),
  });
  return el("article.card",
    el(".line", el("h3", `${cron ? "Next on" : "On"} ${exactly(at)}`), reminder && chip("Set by the agent", "accent")),
    el("p.prose", text),
    el(".controls", el("span.faint", cron ? ["Repeats ", el("code", joined(cron, timezone))] : "Once"),
      el("a.faint", { href: href(place.at("chat", { id: conversation })) }, "Open the conversation"), el("span.grow"),
      action("button.danger", "Remove", remove)));
}

export function schedules(scope, { me, place }) {
  const [cards, note] = [el(".cards"), el("")];
  const { status } = scope.watch({
    when: (change) => place.isTouchedBy(change),
    read: (signal) => place.get(["schedules"], { limit: MOST }, signal),
    draw({ schedules: found }) {
      sync(cards, found, ({ id }) => id, (schedule) => scheduleCard(scope, place, schedule));
      fill(note, found.length === 0 && empty("Nothing is scheduled", "A schedule sends the agent a message later, once or again and again."));
    },
  });
  return el(".page",
    el(".head", el("h1.grow", me.operator ? `Schedules of ${userName(place.user)}` : "Schedules"),
      (me.operator || !me.user) && el("button", { onclick: () => offerNew(scope, place) }, icon("add"), "New schedule")),
    status, cards, note);
}

// The frame around the screens: the agent, the user, the links and who is signed in.

import { claimAddress, go, here, href } from "./address.js";
import { Place } from "./api.js";
import { changes } from "./changes.js";
import { chat } from "./chat.js";
import { dialog, toast, toasts } from "./controls.js";
import { el, empty, fill, icon } from "./dom.js";
import { problem, userName } from "./format.js";
import { inbox, readInbox } from "./inbox.js";
import { memory } from "./memory.js";
import { rules } from "./rules.js";
import { schedules } from "./schedules.js";
import { confirmCaller, kept, restart, signOut } from "./session.js";
import { signInForm, whoIs } from "./sign-in.js";
import { users } from "./users.js";

/** Each screen is made by `make(scope, { me, about, place })`, where `about` describes the agent. */
const SCREENS = {
  chat: { title: "Chat", make: chat },
  inbox: { title: "Inbox", make: inbox },
  memory: { title: "Memory", make: memory },
  rules: { title: "Rules", make: rules },
  schedules: { title: "Schedules", make: schedules },
  users: { title: "Users", make: users, isForOperators: true },
};

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (root.dataset.theme = isDark ? "light" : "dark"));
}

function account(scope, me) {
  const askForKey = () => dialog(scope, "Sign in", () => signInForm());
  return el(".account",
    el(".who", el("strong", me.name ?? me.user ?? "Not signed in"),
      el("span.faint", me.operator ? "Operator" : me.user ? "User" : "The local user")),
    el("button.quiet", { onclick: switchTheme, "aria-label": "Switch between light and dark" }, icon("theme")),
    kept.get("key") ? el("button", { onclick: signOut }, "Sign out") : el("button", { onclick: askForKey }, me.user ? "Use a key" : "Sign in"));
}

function banners(scope) {
  const [offline, edits] = [el(".banner", { role: "alert", hidden: true }, "The server cannot be reached. Reconnecting…"), el("")];
  scope.listen(changes, "connection", ({ detail }) => (offline.hidden = detail.isUp));
  scope.watch({
    when: ({ type }) => type === "reload",
    read: (signal) => whoIs(kept.get("key"), signal).catch((error) => {
      if (error.status === 401) restart("", "You have been signed out.");
      throw error;
    }),
    draw(now) {
      if (!confirmCaller(now)) return;
      const broken = now.agents.filter((agent) => agent.reload_error);
      fill(edits, broken.map(({ name, reload_error }) => el(".banner", { role: "alert" },
        el("strong", `The last edit to ${name} did not load. The version before it is still serving.`), el("pre", reload_error))));
    },
  });
  return [offline, edits];
}

function inboxBadge(scope, me) {
  const badge = el("span.badge", { hidden: true });
  scope.watch({
    when: () => true,
    read: (signal) => readInbox(signal, 0),
    draw({ waiting }) {
      const number = waiting.filter(({ kind }) => me.operator || kind !== "approval").length;
      Object.assign(badge, { textContent: number, hidden: number === 0 });
    },
  });
  return badge;
}

/** The view for an address, or the reason why there is none. */
function viewFor(scope, address, context) {
  const { me, about } = context;
  const screen = Object.hasOwn(SCREENS, address.screen) && SCREENS[address.screen];
  const home = el("a", { href: "#/" }, "Go to the start");
  if (!screen || !about) return empty("There is nothing at this address", home);
  if (!me.operator && (screen.isForOperators || (address.user && address.user !== me.user))) {
    return empty("This takes an operator's key", home);
  }
  return screen.make(scope, context);
}

export function shell(scope, me) {
  const main = el("main", { tabindex: -1 });
  const open = scope.pane(main);
  const moveTo = () => go({ screen: here().screen, agent: agentField.value, user: userField.value.trim() });
  const agentField = el("select", { onchange: moveTo },
    me.agents.map(({ name, display_name }) => el("option", { value: name }, display_name)));
  const userField = el("input", { onchange: moveTo, placeholder: userName(me.user), autocomplete: "off", autocapitalize: "off" });
  const links = Object.entries(SCREENS).filter(([, screen]) => me.operator || !screen.isForOperators).map(([name, { title }]) =>
    [name, el("a", icon(name), el("span", title), name === "inbox" && inboxBadge(scope, me))]);

  function navigate() {
    claimAddress();
    const address = here();
    const place = new Place(address.agent ?? me.agents[0].name, me.operator ? address.user ?? me.user : me.user);
    const about = me.agents.find(({ name }) => name === place.agent);
    [agentField.value, userField.value] = [place.agent, (me.operator && address.user) || ""];
    for (const [name, link] of links) {
      Object.assign(link, { href: href(place.at(name)), ariaCurrent: name === address.screen ? "page" : null });
    }
    document.title = `${SCREENS[address.screen]?.title ?? "Not found"} · ${about?.display_name ?? "hippo"}`;
    const isForeign = !me.operator && Boolean(address.user) && address.user !== me.user;
    open([address.screen, place, isForeign], (inner) => viewFor(inner, address, { me, about, place }), address);
  }

  fill(document.body,
    el("button.skip", { onclick: () => main.focus() }, "Skip to the content"),
    el("header.rail",
      el(".brand", el("img", { src: "console/icon.svg", alt: "" }), el("span", "hippo")),
      el(".place", el("label.field", el("span", "Agent"), agentField), me.operator && el("label.field", el("span", "User"), userField)),
      el("nav", { "aria-label": "Screens" }, links.map(([, link]) => link)),
      account(scope, me)),
    el(".stage", banners(scope), main),
    toasts);
  scope.listen(window, "hashchange", navigate);
  navigate();
  if (kept.get("notice")) toast(problem({ message: kept.get("notice") }));
  kept.set("notice", undefined);
}

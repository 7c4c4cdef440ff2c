// The frame of the console: the key, the agent, the user, the theme and the tabs.

import { call, remember, session } from "./api.js";
import * as approvals from "./approvals.js";
import * as chat from "./chat.js";
import { $, el, guarded, report } from "./dom.js";
import * as memory from "./memory.js";
import * as rules from "./rules.js";

const POLL_MS = 2000;
const views = { chat, memory, approvals, rules };
const tabs = () => [...$("tabs").children].filter((tab) => !tab.hidden);

async function show(view) {
  remember({ view: $(`tab-${view}`).hidden ? "chat" : view });
  for (const name of Object.keys(views)) {
    const chosen = name === session.view;
    $(name).hidden = !chosen;
    $(`tab-${name}`).setAttribute("aria-selected", chosen);
    $(`tab-${name}`).tabIndex = chosen ? 0 : -1;
  }
  await views[session.view].refresh();
}

function showAgent(agents) {
  const agent = agents.find(({ name }) => name === session.agent) ?? agents[0];
  remember({ agent: agent.name });
  document.title = `${agent.display_name} · hippo`;
  $("model").textContent = agent.model ?? "";
  $("tab-memory").hidden = !agent.memory;
  $("reload-error").hidden = !agent.reload_error;
  $("reload-error").querySelector("pre").textContent = agent.reload_error ?? "";
}

let signedIn = false;

async function start() {
  signedIn = false;
  const { agents, operator } = await call("GET", "api/agents").catch((error) => {
    if (error.status === 401) $("key-dialog").showModal();
    throw error;
  });
  remember({ operator });
  signedIn = true;
  showAgent(agents);
  $("agent").replaceChildren(...agents.map(({ name, display_name }) => el("option", { value: name }, display_name)));
  $("agent").value = session.agent;
  $("user").value = session.user;
  for (const element of document.querySelectorAll("[data-operator]")) element.hidden = !operator;
  await Promise.all([show(session.view), operator && approvals.refresh()]);
}

let unreachable = false;

async function poll() {
  if (signedIn && !document.hidden) {
    try {
      showAgent((await call("GET", "api/agents")).agents);
      if (session.operator) await approvals.refresh();
      await chat.poll();
      if (unreachable) report();
      unreachable = false;
    } catch (error) {
      unreachable = true;
      report(error.status ? error : new Error("The server cannot be reached."));
    }
  }
  setTimeout(poll, POLL_MS);
}

const restart = (changes) => {
  remember({ ...changes, conversation: "" });
  return start();
};

/** The key arrives after the #, which a browser sends nowhere, and leaves the address bar at once. */
function takeKey() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (key) remember({ key });
  history.replaceState(null, "", location.pathname);
  return start();
}

$("agent").addEventListener("change", guarded(() => restart({ agent: $("agent").value })));
$("user").addEventListener("change", guarded(() => restart({ user: $("user").value.trim() })));
$("sign-in").addEventListener("click", () => $("key-dialog").showModal());
$("key-dialog").addEventListener("submit", guarded(({ submitter }) => {
  const key = $("key").value.trim();
  $("key").value = "";
  return submitter.value === "use" && restart({ key });
}));

$("theme").addEventListener("click", () => {
  const dark = session.theme ? session.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  remember({ theme: dark ? "light" : "dark" });
  document.documentElement.dataset.theme = session.theme;
});

for (const name of Object.keys(views)) $(`tab-${name}`).addEventListener("click", guarded(() => show(name)));
$("tabs").addEventListener("keydown", ({ key, target }) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (!step) return;
  const next = tabs().at((tabs().indexOf(target) + step) % tabs().length);
  next.focus();
  next.click();
});

addEventListener("hashchange", guarded(takeKey));
if (session.theme) document.documentElement.dataset.theme = session.theme;
await guarded(takeKey)();
setTimeout(poll, POLL_MS);

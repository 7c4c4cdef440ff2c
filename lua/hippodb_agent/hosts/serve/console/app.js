// Finds out who is calling, and shows them the console or the way to sign in.

import { Scope } from "./scope.js";
import { hearServer, pause } from "./changes.js";
import { el, fill } from "./dom.js";
import { problem } from "./format.js";
import { borrowKey, confirmCaller, kept, restart, takeLinkedKey } from "./session.js";
import { shell } from "./shell.js";
import { signInForm, whoIs } from "./sign-in.js";

const RETRY_MS = 1000;

const welcome = (...content) => fill(document.body, el("main.welcome", el(".card",
  el(".brand", el("img", { src: "console/icon.svg", alt: "" }), el("h1", "hippo console")), content)));

async function start() {
  await borrowKey((late) => kept.get("caller") || restart(late));
  const key = kept.get("key");
  let me;
  try {
    me = await whoIs(key);
  } catch (error) {
    if (error.status === 401) {
      if (key) return restart("", error.message);
      return welcome(signInForm(kept.get("notice")));
    }
    welcome(problem(error));
    return pause(RETRY_MS).then(start);
  }
  if (!confirmCaller(me)) return;
  const scope = new Scope();
  shell(scope, me);
  hearServer(scope);
}

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
addEventListener("hashchange", (event) => takeLinkedKey() && event.stopImmediatePropagation());
addEventListener("pageshow", ({ persisted }) => persisted && location.reload()); // the user may have left since
if (!takeLinkedKey()) start();

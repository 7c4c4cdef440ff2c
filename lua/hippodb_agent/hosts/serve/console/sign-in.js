// Trying a key, and the form that asks for one.

import { call } from "./api.js";
import { action } from "./controls.js";
import { el, fill } from "./dom.js";
import { problem } from "./format.js";
import { restart } from "./session.js";

const refusal = (message) => Object.assign(new Error(message), { status: 401 });
const UNKNOWN = "The server does not know that key.";

/** Asks whom a key stands for. A server that needs no key ignores a wrong one, which is refused here all the same. */
export async function whoIs(key = "", signal = undefined) {
  if (/[^!-~]/.test(key)) throw refusal(UNKNOWN);
  const me = await call("GET", "api/agents", { key, signal }).catch((error) => {
    throw key && error.status === 401 ? refusal(UNKNOWN) : error;
  });
  if (key && me.known_by === "nothing") throw refusal(UNKNOWN);
  if (me.known_by === "key" && !me.user && !me.operator) throw refusal("That is an app key. Use a user's or an operator's.");
  return me;
}

export function signInForm(notice) {
  const field = el("input", { type: "password", autocomplete: "off", autofocus: true });
  const failure = el("", notice && problem({ message: notice }));
  const signIn = async () => {
    const key = field.value.trim();
    if (!key) return field.focus();
    await whoIs(key).then(() => restart(key), (error) => fill(failure, problem(error)));
  };
  return el("form.stack",
    el("label.field", "Key", field),
    failure,
    action("button.primary", "Sign in", signIn, { type: "submit" }),
    el("p.faint", "The link that ", el("code", "hippo serve"), " prints holds the operator's key. It is kept until the tab closes."));
}

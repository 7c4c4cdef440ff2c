// News that something has changed, from the server or from this page. It says only where, and each view reads again.

import { stream } from "./api.js";

const MAX_PAUSE_MS = 3000;

/** Fires "change", "progress" and "connection", each with a `detail`. A change without an agent may be anywhere. */
export const changes = new EventTarget();

export const announce = (detail = {}, type = "change") => changes.dispatchEvent(new CustomEvent(type, { detail }));

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Runs `attempt(signal)` until it returns true or `scope` ends. A browser has six connections for all its tabs, so a
 * hidden tab gives its streams up, and takes them again when it is shown.
 */
export async function whileShown(scope, attempt) {
  for (let failures = 0; !scope.signal.aborted;) {
    const spell = scope.child();
    const began = Date.now();
    spell.listen(document, "visibilitychange", () => spell.close());
    if (document.hidden) await new Promise((resolve) => spell.signal.addEventListener("abort", resolve));
    else if (await attempt(spell.signal).catch(() => false)) return spell.close();
    failures = Date.now() - began > MAX_PAUSE_MS ? 0 : failures + 1;
    if (!spell.signal.aborted) await pause(Math.min(100 * 2 ** failures, MAX_PAUSE_MS));
    spell.close();
  }
}

/** Passes on the server's news. Its first event names no agent, so all that was missed meanwhile is read. */
export const hearServer = (scope) => whileShown(scope, async (signal) => {
  try {
    for await (const { event } of stream("api/changes", { signal })) {
      announce({ isUp: true }, "connection");
      announce(event);
    }
  } finally {
    if (!signal.aborted) announce({ isUp: false }, "connection");
  }
});

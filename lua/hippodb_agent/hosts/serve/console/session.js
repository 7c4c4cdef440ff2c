// Who is signed in. A page serves one caller for its whole life: when that changes, all that the tab has stored is
// dropped and the page is loaded again, so nothing of one user's can be left for the next.

const SHARING_MS = 50;
const tabs = new BroadcastChannel("hippo");

export const newId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) => byte.toString(16).padStart(2, "0")).join("");

/** What the tab keeps across a reload, until it closes or its user leaves. */
export const kept = {
  get: (name) => JSON.parse(sessionStorage.getItem(name)) ?? undefined,
  set(name, value) {
    try {
      if (value === undefined) sessionStorage.removeItem(name);
      else sessionStorage.setItem(name, JSON.stringify(value));
    } catch {
      sessionStorage.removeItem(name); // there is no room, and an older value would mislead
    }
  },
  drop(prefix) {
    for (const name of Object.keys(sessionStorage)) if (name.startsWith(prefix)) sessionStorage.removeItem(name);
  },
};

/** Whether this page only waits to be loaded again. The key that is kept then belongs to the next caller. */
export let isRestarting = false;

/** Starts afresh with a key, or with "" for none. The sign-in page will show `notice`. */
export function restart(key, notice) {
  const hadCaller = kept.get("caller");
  isRestarting = true;
  sessionStorage.clear();
  kept.set("key", key);
  kept.set("notice", notice);
  document.body.replaceChildren();
  history.replaceState(null, "", hadCaller || location.hash.startsWith("#key=") ? "#/" : location.hash);
  location.reload();
}

export function signOut() {
  tabs.postMessage({ ended: kept.get("key") });
  restart("");
}

/** Takes a key from the link that `hippo serve` prints. Returns whether there was one. */
export function takeLinkedKey() {
  const isLinked = location.hash.startsWith("#key=");
  if (isLinked) restart(location.hash.slice("#key=".length));
  return isLinked;
}

/**
 * A new tab asks the open ones for their key, which is therefore never written to the disk. A busy tab may answer too
 * late for that, and `onLate` then gets its key.
 */
export async function borrowKey(onLate) {
  if (kept.get("key") !== undefined) return;
  const lent = new Promise((resolve) => tabs.addEventListener("message", ({ data }) => data.key && resolve(data.key)));
  tabs.postMessage({ wanted: true });
  const key = await Promise.race([lent, new Promise((resolve) => setTimeout(resolve, SHARING_MS))]);
  kept.set("key", key);
  if (!key) lent.then(onLate);
}

tabs.addEventListener("message", ({ data }) => {
  const key = kept.get("key");
  if (key && data.wanted) tabs.postMessage({ key });
  if (key && data.ended === key) restart("");
});

/** Notes whom the server takes us for. Returns false, and starts afresh, if a cookie or a key has come to mean another. */
export function confirmCaller({ user, operator, known_by }) {
  const caller = JSON.stringify([user, operator, known_by]);
  if (caller !== (kept.get("caller") ?? caller)) {
    restart(kept.get("key") ?? "");
    return false;
  }
  kept.set("caller", caller);
  kept.set("visit", kept.get("visit") ?? newId());
  return true;
}

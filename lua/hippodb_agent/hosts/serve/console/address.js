// The address says all that is on view, as in #/chat?agent=shop&user=ann&id=trip&turn=3.

import { kept } from "./session.js";

export function here() {
  const [, screen, query] = /^#?\/?([^?]*)\??(.*)/s.exec(location.hash);
  return { ...Object.fromEntries(new URLSearchParams(query)), screen: screen || "chat" };
}

export const given = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value || value === 0));

export const href = ({ screen, ...rest }) => `#/${screen}?${given(rest)}`;

/** Goes to an address. With `replace`, Back skips the one that is left. */
export function go(address, { replace } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", href(address));
  dispatchEvent(new Event("hashchange"));
}

/** Marks this entry of the tab's history as the current caller's. One that an earlier caller made is blanked. */
export function claimAddress() {
  const isForeign = history.state && history.state !== kept.get("visit");
  history.replaceState(kept.get("visit"), "", isForeign ? "#/" : location.hash);
}

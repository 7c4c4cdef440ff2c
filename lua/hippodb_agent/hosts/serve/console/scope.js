// The life of a view. Its reads, listeners and dialogs end with it, so a late answer has nowhere to land.

import { changes, pause } from "./changes.js";
import { el, fill } from "./dom.js";
import { problem } from "./format.js";

/** After a read, a view rests for this long or for some times what the read took, so that a busy server is not swamped. */
const [QUIET_MS, REST_FACTOR] = [150, 4];

export class Scope {
  #controller = new AbortController();
  signal = this.#controller.signal;

  child() {
    const child = new Scope();
    if (this.signal.aborted) child.close();
    else child.listen(this.signal, "abort", () => child.close());
    return child;
  }

  close() {
    this.#controller.abort();
  }

  listen(target, type, listener) {
    target.addEventListener(type, listener, { signal: this.signal });
  }

  /**
   * Returns `open(key, make, address)`, which shows in `parent` the view that `make(scope)` gives. A view stays for as
   * long as its key does, and its `navigate` is told of each address. Another key removes it at once.
   */
  pane(parent) {
    let current;
    return (key, make, address) => {
      if (current?.key !== JSON.stringify(key)) {
        current?.scope.close();
        current = { key: JSON.stringify(key), scope: this.child() };
        current.view = make(current.scope);
        fill(parent, current.view);
      }
      current.view?.navigate?.(address);
    };
  }

  /**
   * Keeps a view current: reads now and after each change that `when` accepts, and draws what it read. The `status`
   * element shows the wait and any failure. `refresh` drops a read that is under way and starts another.
   */
  watch({ read, draw, when = () => false }) {
    const status = el(".status", el("p.loading", { role: "status" }, "Loading…"));
    let reading, isStale;
    const refresh = async () => {
      reading?.close();
      const own = (reading = this.child());
      const began = performance.now();
      isStale = false;
      try {
        const value = await read(own.signal);
        if (own.signal.aborted) return;
        fill(status);
        draw(value);
      } catch (error) {
        if (own.signal.aborted) return;
        fill(status, problem(error, el("button", { onclick: refresh }, "Try again")));
      }
      await pause(Math.max(QUIET_MS, REST_FACTOR * Math.min(performance.now() - began, 1000)));
      own.close();
      if (reading === own && isStale) refresh();
    };
    const onNews = ({ detail }) => {
      if (detail.agent && !when(detail)) return;
      isStale = true;
      if (reading?.signal.aborted) refresh();
    };
    this.listen(changes, "change", onNews);
    queueMicrotask(() => reading || refresh());
    return { status, refresh, onNews };
  }
}

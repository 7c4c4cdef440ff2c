// A turn in progress, drawn from its events. Any tab can join it, and is given them all from the start.

import { href, here } from "./address.js";
import { stream } from "./api.js";
import { announce, whileShown } from "./changes.js";
import { el, fill } from "./dom.js";
import { markdown } from "./markdown.js";
import { bubble, callRow } from "./turn.js";

const SLOW_S = 10;

/** Gives `onEvent` each event of a run once, the last being its result, and reconnects if the stream breaks. */
export function follow(scope, place, conversation, run, onEvent) {
  let lastId = `${run}:0`;
  whileShown(scope, async (signal) => {
    try {
      const url = place.url(["conversations", conversation, "events"]);
      for await (const { id, event } of stream(url, { signal, headers: { "Last-Event-ID": lastId } })) {
        lastId = id;
        onEvent(event);
        if (event.type === "result") return true;
      }
    } catch (error) {
      if (!error.status) throw error;
      onEvent({ type: "result", status: "failed", error });
      return true;
    }
  });
}

/** The element has `hear(event)`. A run without `text` carries on a stored turn, which shows its calls. */
export function runningTurn(scope, { me, place }, conversation, text) {
  const [body, activity, clock, link] = [el(".body", text && bubble(text)), el("span"), el("span.faint"), el(".controls")];
  const [rounds, calls] = [new Map(), new Map()];
  let since, frame;

  function doing(words) {
    activity.textContent = words;
    since = Date.now();
    tick();
  }

  function tick() {
    const seconds = Math.floor((Date.now() - since) / 1000);
    clock.textContent = seconds >= SLOW_S ? `${seconds} s. This is slow: you can stop it and try again.` : seconds ? `${seconds} s` : "";
  }

  function roundOf({ round }) {
    if (!rounds.has(round)) {
      const parts = { text: "", thinking: el("p.thinking"), reply: el(""), calls: el(".calls") };
      body.append(parts.thinking, parts.reply, parts.calls);
      rounds.set(round, parts);
    }
    return rounds.get(round);
  }

  function write(round, written) {
    Object.assign(round, { text: written, isStale: true });
    frame ??= requestAnimationFrame(() => {
      frame = undefined;
      for (const each of rounds.values()) {
        if (each.isStale) fill(each.reply, markdown(each.text));
        each.isStale = false;
      }
    });
  }

  function showCall(event, state) {
    const { call_id: id, tool: name, latency_ms: ms } = event;
    const row = callRow({ id, name, state, ms });
    if (calls.has(id)) calls.get(id).replaceWith(row);
    else if (text) roundOf(event).calls.append(row);
    calls.set(id, row);
  }

  const HANDLERS = {
    round_start({ turn_id: inspect }) {
      if (me.operator && !link.firstChild) fill(link, el("a.button.quiet", { href: href({ ...here(), inspect }) }, "Inspect"));
      doing("Waiting for the model");
    },
    text_delta(event) {
      write(roundOf(event), roundOf(event).text + event.delta);
      doing("Writing");
    },
    thinking_delta(event) {
      roundOf(event).thinking.append(event.delta);
      doing("Thinking");
    },
    stream_reset(event) {
      fill(roundOf(event).thinking);
      write(roundOf(event), "");
    },
    model_retry: ({ code, status_code }) => doing(`The provider failed (${status_code ?? code}). Trying again`),
    model_fallback: ({ from, to, code }) => body.append(el("p.note", `${from} failed (${code}), so ${to} takes over.`)),
    warning: ({ message }) => body.append(el("p.note", message)),
    tool_start(event) {
      showCall(event, "open");
      doing(`Running ${event.tool}`);
    },
    tool_result: (event) => showCall(event, event.outcome ?? (event.is_error ? "failed" : "done")),
  };

  const timer = setInterval(tick, 1000);
  scope.signal.addEventListener("abort", () => clearInterval(timer));
  doing("Starting");
  return Object.assign(el("article.turn", { "aria-busy": "true" }, body, el(".line.activity", el("span.spinner"), activity, clock, link)), {
    hear(event) {
      HANDLERS[event.type]?.(event);
      if (!event.delta) announce({ ...place, conversation }, "progress");
    },
  });
}

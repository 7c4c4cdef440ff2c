// One turn of the transcript: the message, what each round did, the reply and how it ended.

import { approvalCard } from "./approvals.js";
import { dollars, duration, el, plain, plural } from "./dom.js";
import { markdown } from "./markdown.js";

const OUTCOMES = {
  stopped: "Stopped.",
  cancelled: "Cancelled.",
  over_budget: "The turn went over its budget.",
};

const joined = (...parts) => parts.filter(Boolean).join(" · ");
const inputText = (input) => Object.entries(input ?? {}).map(([name, value]) => `${name}: ${plain(value)}`).join(", ");
const maskedChips = (counts) =>
  Object.entries(counts).map(([type, count]) => el("span", { class: "chip masked" }, `masked ${type} × ${count}`));

export class Turn {
  #said = el("div", { class: "said", hidden: "" });
  #summary = el("summary", {}, "Working…");
  #list = el("ol");
  #trace = el("details", { class: "trace", open: "", hidden: "" }, this.#summary, this.#list);
  #reply = el("div", { class: "reply" });
  #ending = [];
  #rounds = new Map();
  #calls = new Map();
  #masks = new Map();
  #texts = [];
  #frame;
  element = el("article", { class: "turn" }, this.#said, this.#trace, this.#reply);
  id;

  say(text, images = []) {
    const pictures = images.map(({ url }) => el("img", { src: url, alt: "An attached image" }));
    this.#said.replaceChildren(...pictures, text);
    this.#said.hidden = false;
  }

  /** Shows a stored message of the model's or a tool's. */
  recall({ role, text, calls = [], id, is_error }) {
    if (role === "tool") return this.#calls.get(id)?.classList.add(is_error ? "error" : "done");
    const round = this.#texts.push(text);
    for (const call of calls) this.#addCall(round, call.id, call.name, call.arguments && JSON.parse(call.arguments));
    this.#summary.textContent = plural(this.#calls.size, "tool call");
    this.#trace.open = false;
    this.#drawReply();
  }

  /** Shows an event of the turn as it runs. */
  hear(event) {
    this.id = event.turn_id || this.id;
    switch (event.type) {
      case "accepted":
        this.element.setAttribute("aria-busy", true);
        return this.end([]);
      case "round_start":
        return this.#round(event.round);
      case "text_delta":
        this.#texts[event.round - 1] = (this.#texts[event.round - 1] ?? "") + event.delta;
        this.#frame ??= requestAnimationFrame(() => this.#drawReply());
        return;
      case "thinking_delta":
        return this.#thinking(event.round).append(event.delta);
      case "stream_reset":
        this.#texts[event.round - 1] = "";
        this.#round(event.round).querySelector("pre")?.remove();
        return this.#drawReply();
      case "model_fallback":
        return this.#note(`${event.from} failed (${event.code}), so ${event.to} takes over.`);
      case "llm_response":
        return this.#round(event.round).querySelector(".figures").replaceChildren(joined(
          duration(event.latency_ms), `${event.tokens_in} in, ${event.tokens_out} out`,
          event.cached_tokens && `${event.cached_tokens} cached`, event.cost > 0 && dollars(event.cost)));
      case "tool_start":
        return this.#addCall(event.round, event.call_id, event.tool, event.input);
      case "tool_result":
        return this.#endCall(event);
      case "masked":
        return this.#mask(event);
      case "warning":
        return this.#note(event.message);
      case "result":
        return this.#finish(event);
    }
  }

  /** Replaces what follows the reply. */
  end(elements) {
    for (const element of this.#ending) element.remove();
    this.element.append(...(this.#ending = elements.filter(Boolean)));
  }

  wait(approvals) {
    this.end(approvals.map((approval) => approvalCard(approval, false)));
  }

  fail(message) {
    this.element.removeAttribute("aria-busy");
    this.end([el("div", { class: "outcome failed", role: "alert" }, message)]);
  }

  #finish({ status, text, rounds, duration_ms, usage, cost, error, approvals }) {
    if (status === "failed") this.fail(error.message);
    else if (status === "waiting") this.wait(approvals);
    else this.end([OUTCOMES[status] && el("div", { class: "outcome" }, OUTCOMES[status])]);
    this.element.removeAttribute("aria-busy");
    if (!usage) return;
    this.#texts = [text];
    this.#drawReply();
    this.#summary.textContent = joined(plural(rounds, "round"), duration(duration_ms),
      plural(usage.input + usage.output, "token"), cost === undefined ? "cost unknown" : dollars(cost));
    this.#trace.open = this.#calls.size > 0 || this.#masks.size > 0;
  }

  #drawReply() {
    cancelAnimationFrame(this.#frame);
    this.#frame = undefined;
    this.#reply.replaceChildren(...markdown(this.#texts.filter(Boolean).join("\n\n")));
  }

  #note(...children) {
    this.#trace.hidden = false;
    return this.#list.appendChild(el("li", { class: "round" }, el("div", { class: "line" }, ...children)));
  }

  #round(number) {
    if (!this.#rounds.has(number)) {
      this.#rounds.set(number, this.#note(el("strong", {}, `Round ${number}`), el("span", { class: "figures" })));
    }
    return this.#rounds.get(number);
  }

  #thinking(number) {
    const round = this.#round(number);
    return round.querySelector("pre") ?? round.appendChild(el("pre", { class: "faint" }));
  }

  #addCall(round, id, tool, input) {
    const line = el("div", { class: "line call" },
      el("code", {}, tool), el("code", { class: "input" }, inputText(input)), el("span", { class: "figures" }));
    this.#calls.set(id, this.#round(round).appendChild(line));
  }

  #endCall({ call_id, is_error, error, latency_ms, result_size }) {
    const line = this.#calls.get(call_id);
    line?.classList.add(is_error ? "error" : "done");
    line?.querySelector(".figures").append(joined(error, duration(latency_ms), plural(result_size, "character")));
  }

  #mask({ call_id, counts }) {
    const figures = this.#calls.get(call_id)?.querySelector(".figures");
    const chips = maskedChips(counts);
    if (figures) figures.before(...chips);
    else this.#note(el("strong", {}, "Before the model"), chips);
    this.#masks.set(call_id, counts);
  }
}

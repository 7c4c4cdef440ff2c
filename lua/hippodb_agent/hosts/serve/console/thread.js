// One conversation. What it shows is the server's account of it, followed by the messages in this tab's outbox.

import { go, here, href } from "./address.js";
import { announce, changes } from "./changes.js";
import { composer, fileChip } from "./composer.js";
import { action, confirm, copyButton, dialog, toast } from "./controls.js";
import { el, empty, fill, icon, show, sync } from "./dom.js";
import { erasedList, erasedWords } from "./erasing.js";
import { problem, userName } from "./format.js";
import { Outbox } from "./outbox.js";
import { follow, runningTurn } from "./running.js";
import { kept, newId } from "./session.js";
import { attachmentsOf, bubble, turnView } from "./turn.js";
import { waitCard } from "./waits.js";

const EARLIER_TURNS = 50;
const PINNED_PX = 60;
const STOPPED = { code: "stopped", message: "This was stopped before anything came of it." };
const LOST = { message: "No reply to this message was stored. The server may have stopped before it could answer." };

class Thread {
  #scope;
  #context;
  #id;
  #outbox;
  #watch;
  #composer;
  #read = { turns: [], runs: [], waits: [], sent: [] };
  #followed = new Map();
  #from;
  #wantedTurn;
  #isPinned = true;
  #head = el("");
  #earlier = el("");
  #turns = el(".turns");
  #transcript = el(".transcript", { role: "log", "aria-label": "Transcript", tabindex: 0 });

  /** Without an `id` it is a new conversation, which gets its address with its first message. */
  constructor(scope, context, id) {
    const { me, about, place } = context;
    [this.#scope, this.#context, this.#id] = [scope, context, id ?? newId()];
    this.#outbox = new Outbox(place, this.#id);
    const isMine = (change) => place.isTouchedBy(change) && (change.conversation ?? this.#id) === this.#id;
    this.#watch = scope.watch({
      when: isMine,
      read: async (signal) => {
        const sent = this.#outbox.messages.filter(({ isSending }) => !isSending).map(({ request_id }) => request_id);
        return { ...(await place.get(this.#path("turns"), { from: this.#from }, signal)), sent };
      },
      draw: (read) => this.#take(read),
    });
    scope.listen(changes, "outbox", ({ detail }) => {
      if (!isMine(detail)) return;
      this.#draw();
      this.#watch.refresh();
    });
    this.#composer = composer({
      about,
      draftName: `${place.prefix}${JSON.stringify(id ?? "")}draft`,
      sender: me.operator && userName(place.user),
      onStop: () => place.post(this.#path("stop")),
      onSend: (message) => {
        this.#isPinned = true;
        this.#outbox.send(message);
        if (!id) go({ ...here(), ...place.at("chat", { id: this.#id }) });
      },
    });
    const column = el(".column", this.#earlier, this.#turns, this.#watch.status);
    this.#transcript.append(column);
    this.#keepAtEnd(column);
    this.element = el("section.thread", { "aria-label": "Conversation" }, this.#head, this.#transcript, this.#composer);
    this.element.navigate = (address) => this.#navigate(address);
    if (this.#outbox.messages.length) this.#draw();
    else this.#drawHead();
    if (id && matchMedia("(pointer: fine)").matches) queueMicrotask(() => this.#composer.focus());
  }

  #path(...rest) {
    return ["conversations", this.#id, ...rest];
  }

  #changed() {
    announce({ ...this.#context.place });
  }

  #keepAtEnd(column) {
    const box = this.#transcript;
    let lastTop = 0;
    box.addEventListener("scroll", () => {
      const isAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < PINNED_PX;
      this.#isPinned = isAtEnd || (this.#isPinned && box.scrollTop >= lastTop);
      lastTop = box.scrollTop;
    });
    box.addEventListener("click", () => (this.#isPinned &&= Boolean(this.#followed.size))); // an opened fold stays put
    const observer = new ResizeObserver(() => this.#isPinned && (box.scrollTop = box.scrollHeight));
    observer.observe(column);
    this.#scope.signal.addEventListener("abort", () => observer.disconnect());
  }

  #navigate({ turn, inspect }) {
    const wanted = parseInt(turn ?? inspect, 10);
    if (wanted && !this.#read.turns.some(({ id }) => id === wanted)) {
      [this.#from, this.#wantedTurn] = [Math.min(wanted, this.#from ?? wanted), wanted];
      this.#watch.refresh();
    } else if (this.#read.turns.length) {
      this.#draw();
    }
  }

  #take(read) {
    this.#read = read;
    const active = read.runs.find((run) => !run.has_ended);
    for (const { request_id, error } of this.#outbox.messages) {
      const run = read.runs.findLast((each) => each.request_id === request_id);
      if (read.turns.some((turn) => turn.request_id === request_id && turn.status)) this.#outbox.take(request_id);
      else if (run?.has_ended && !error) this.#follow(run); // only its result says why nothing was stored
    }
    if (active) this.#follow(active);
    for (const [id, { scope, isOver }] of this.#followed) {
      if (id === active?.id || (!isOver && read.runs.some((run) => run.id === id))) continue;
      scope.close();
      this.#followed.delete(id);
    }
    this.#draw();
    const wanted = this.#turns.querySelector(`[data-turn="${this.#wantedTurn}"]`);
    if (wanted) this.#isPinned = false;
    wanted?.scrollIntoView();
    this.#wantedTurn = undefined;
  }

  #follow(run) {
    if (this.#followed.has(run.id)) return;
    const scope = this.#scope.child();
    const followed = { scope, element: runningTurn(scope, this.#context, this.#id, run.text) };
    this.#followed.set(run.id, followed);
    follow(scope, this.#context.place, this.#id, run.id, (event) => {
      followed.turn = event.turn_id || followed.turn;
      followed.element.hear(event);
      if (event.type !== "result") return;
      followed.isOver = true;
      const error = event.error ?? (["stopped", "cancelled"].includes(event.status) && STOPPED);
      if (!error) this.#outbox.take(run.request_id);
      else if (error.code !== "expired") this.#outbox.fail(run.request_id, error); // it goes if its turn was stored after all
      this.#watch.refresh();
    });
  }

  #draw() {
    const { turns, runs, waits, sent, has_earlier } = this.#read;
    const [active, ...queued] = runs.filter((run) => !run.has_ended);
    const isDrawnLive = (turn) => active?.text !== undefined
      && (turn.id === this.#followed.get(active.id)?.turn || (turn.request_id && turn.request_id === active.request_id));
    const isUnderWay = ({ request_id }) => [active, ...queued].some((run) => run?.request_id === request_id);
    // Only a read that began after a message was sent can say that it is lost.
    const isLost = ({ request_id }) => sent.includes(request_id) && !runs.some((run) => run.request_id === request_id);
    const inspected = parseInt(here().inspect ?? here().turn, 10);
    const items = [
      ...turns.filter((turn) => !isDrawnLive(turn)).map((turn) => ({
        key: turn.id,
        turn: active && !turn.status ? { ...turn, status: "running" } : turn,
        waits: waits.filter(({ turn_id }) => turn_id === turn.id),
        isLast: turn === turns.at(-1) && !active,
        isInspected: turn.id === inspected,
      })),
      ...(active ? [{ key: `run ${active.id}`, run: active.id }] : []),
      ...queued.filter(({ text }) => text).map(({ id, text }) => ({ key: `queued ${id}`, queued: text })),
      ...this.#outbox.messages.filter((message) => !isUnderWay(message))
        .map((message) => ({ key: `unsent ${message.request_id}`, message, isLost: isLost(message) })),
    ];
    sync(this.#turns, items.length ? items : [{ key: "welcome" }], ({ key }) => key, (item) => this.#item(item));
    show(this.#earlier, has_earlier && { first: turns[0]?.id }, ({ first }) => el("button.earlier", {
      onclick: () => {
        [this.#from, this.#wantedTurn] = [Math.max(first - EARLIER_TURNS, 0), first];
        this.#watch.refresh();
      },
    }, "Show earlier turns"));
    this.#composer.setRunning(Boolean(active));
    this.#drawHead();
  }

  #drawHead() {
    const { turns, title } = this.#read;
    show(this.#head, { title, isStored: turns.length > 0 }, ({ isStored }) => el(".head",
      el("a.button.quiet.narrow-only", { href: href(this.#context.place.at("chat")), "aria-label": "All conversations" }, icon("back")),
      el("h2.grow", { title: this.#id }, isStored ? title || this.#id : "New conversation"),
      isStored && action("button.quiet", "Delete", () => this.#delete(title || this.#id))));
  }

  #item(item) {
    const { about } = this.#context;
    if (item.turn) return this.#stored(item);
    if (item.run) return this.#followed.get(item.run).element;
    if (item.queued) return el("article.turn", bubble(item.queued), el("p.note.end", "Queued"));
    if (item.message) return this.#unsent(item);
    return empty(about.display_name, "Write a message to begin.");
  }

  /** The cards of what waits are kept apart from the rest, so that drawing a turn again never moves or resets them. */
  #stored(first) {
    const [body, cards, foot, order] = [el(""), el(".cards"), el(""), new Map()];
    const element = el("article.turn", { "data-turn": first.turn.id }, body, cards, foot);
    element.update = ({ turn, waits, isLast, isInspected }) => {
      const canRepeat = !turn.cause && turn.steps[0]?.role === "user";
      const again = (label) => isLast && canRepeat && attachmentsOf(turn).length === 0 && action("button.quiet", label, () => this.#regenerate(turn));
      const reply = turn.steps.filter(({ role }) => role !== "user").map(({ text }) => text).filter(Boolean).join("\n\n");
      const view = turnView(turn, {
        retry: again("Try again"),
        controls: [
          reply && copyButton("Copy", () => reply),
          canRepeat && action("button.quiet", "Edit", () => this.#edit(turn)),
          turn.status !== "failed" && again("Regenerate"),
          action("button.quiet", "Fork", () => this.#fork(turn)),
          this.#context.me.operator && el("button.quiet", { onclick: () => go({ ...here(), inspect: turn.id }) }, "Inspect"),
        ],
      });
      element.classList.toggle("inspected", isInspected);
      show(body, turn, () => view.body);
      for (const { id } of waits) order.set(id, order.get(id) ?? order.size);
      sync(cards, waits.toSorted((a, b) => order.get(a.id) - order.get(b.id)), ({ id }) => id, (wait) => waitCard(this.#context.me, wait));
      show(foot, [turn, isLast], () => view.foot);
    };
    element.update(first);
    return element;
  }

  #unsent({ message, isLost }) {
    const { text, names, error, isSending, request_id } = message;
    const edit = () => {
      this.#composer.restore(text, this.#outbox.take(request_id));
      this.#draw();
    };
    return el("article.turn", bubble(text, names.map((name) => fileChip(name))),
      isSending || !(error || isLost) ? el("p.note.end", "Sending…") : problem(error ?? LOST,
        this.#outbox.isWhole(message) && action("button", "Try again", () => this.#outbox.retry(message)),
        action("button", "Edit", edit)));
  }

  /** Takes back a turn and those after it. The server refuses if there is one that this page had not shown by then. */
  #rewinder(turn) {
    const wish = { turn: turn.id - 1, last_turn: this.#read.turns.at(-1).id };
    const rewind = (preview) => this.#context.place.post(this.#path("rewind"), { ...wish, preview });
    return {
      preview: () => rewind(true),
      replace: async (text) => {
        await rewind();
        this.#isPinned = true;
        this.#outbox.send({ text });
        this.#composer.focus();
      },
    };
  }

  #regenerate(turn) {
    return this.#rewinder(turn).replace(turn.steps[0].text);
  }

  async #edit(turn) {
    const { preview, replace } = this.#rewinder(turn);
    const { erased } = await preview();
    const field = el("textarea", { rows: 5, "aria-label": "Edited message", autofocus: true }, turn.steps[0].text);
    const failure = el("");
    dialog(this.#scope, "Edit this message", (close) => [field,
      el("p.faint", `Sending takes back this turn and the later ones: ${erasedWords(erased)}. A call that had an effect is not undone.`,
        attachmentsOf(turn).length > 0 && " Its attachments are not sent again."),
      failure,
      el(".controls.end", el("button", { onclick: close }, "Cancel"), action("button.primary", "Send", () =>
        field.value.trim() && replace(field.value.trim()).then(close, (error) => fill(failure, problem(error)))))]);
  }

  async #fork(turn) {
    const { place } = this.#context;
    const { conversation } = await place.post(this.#path("fork"), { turn: turn.id, to: newId() });
    this.#changed();
    if (!this.#scope.signal.aborted) go(place.at("chat", { id: conversation }));
    toast("Forked. This is the copy.");
  }

  async #delete(title) {
    const { place } = this.#context;
    const { erased } = await place.delete(this.#path(), { preview: "true" });
    confirm(this.#scope, {
      title: `Delete this conversation of ${userName(place.user)}?`,
      body: [el("blockquote", title), erasedList(erased), el("p.faint", "The facts that it stored stay in memory.")],
      verb: "Delete",
      run: async () => {
        const done = await place.delete(this.#path());
        kept.drop(`${place.prefix}${JSON.stringify(this.#id)}`);
        this.#changed();
        if (!this.#scope.signal.aborted) go({ ...here(), id: undefined, turn: undefined, inspect: undefined }, { replace: true });
        toast(`Deleted ${erasedWords(done.erased)}.`);
      },
    });
  }
}

export const thread = (scope, context, id) => new Thread(scope, context, id).element;

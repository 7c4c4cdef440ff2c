// Messages that were typed and have no stored turn yet. They survive a reload, so none is lost to a failure.

import { announce } from "./changes.js";
import { kept, newId } from "./session.js";

/** By request id: the messages that are on their way, and the files of any that may be sent again. */
const sending = new Set();
const filesOf = new Map();
/** By outbox: the post of its latest message, which the next one waits for. */
const latestPosts = new Map();

export class Outbox {
  #place;
  #conversation;
  #name;

  constructor(place, conversation) {
    [this.#place, this.#conversation] = [place, conversation];
    this.#name = `${place.prefix}${JSON.stringify(conversation)}outbox`;
  }

  /** Each has `request_id`, `text`, the `names` of its files, and `isSending` or perhaps an `error`. */
  get messages() {
    return (kept.get(this.#name) ?? []).map((message) => ({ ...message, isSending: sending.has(message.request_id) }));
  }

  #change(edit) {
    const messages = edit(kept.get(this.#name) ?? []);
    kept.set(this.#name, messages.length ? messages : undefined);
  }

  #announce() {
    announce({ ...this.#place, conversation: this.#conversation }, "outbox");
  }

  /** Requests may overtake each other, so they go one at a time. */
  #postInOrder(body) {
    const post = Promise.resolve(latestPosts.get(this.#name))
      .then(() => this.#place.post(["conversations", this.#conversation, "messages"], body))
      .catch((error) => this.fail(body.request_id, error));
    latestPosts.set(this.#name, post);
    return post;
  }

  /** The turn is detached, so it goes on whatever becomes of this page. */
  async send({ text, files = [], reasoning_effort, request_id = newId() }) {
    const message = { request_id, text, reasoning_effort, names: files.map(({ name }) => name) };
    this.#change((messages) => [...messages.filter((other) => other.request_id !== request_id), message]);
    sending.add(request_id);
    filesOf.set(request_id, files);
    this.#announce();
    const { timeZone: timezone } = Intl.DateTimeFormat().resolvedOptions();
    const body = { text, reasoning_effort, request_id, timezone, detach: true, files: files.length ? files : undefined };
    await this.#postInOrder(body);
    sending.delete(request_id);
    this.#announce();
  }

  /** Whether a message can be sent again as it was. A reload loses its files. */
  isWhole({ request_id, names }) {
    return names.length === 0 || filesOf.has(request_id);
  }

  /** A message that may have arrived keeps its id, so that it cannot run twice. */
  retry(message) {
    const mayHaveRun = !message.error || message.error.code === "offline";
    return this.send({ ...message, files: this.take(message.request_id), request_id: mayHaveRun ? message.request_id : newId() });
  }

  fail(request_id, { code, message }) {
    this.#change((messages) => messages.map((each) => (each.request_id === request_id ? { ...each, error: { code, message } } : each)));
  }

  /** Removes a message, and gives its files. */
  take(request_id) {
    const files = filesOf.get(request_id) ?? [];
    filesOf.delete(request_id);
    this.#change((messages) => messages.filter((each) => each.request_id !== request_id));
    return files;
  }
}

// The HTTP API. Nothing here knows what is on view: each call says whose data it means.

import { given } from "./address.js";
import { isRestarting, kept, restart } from "./session.js";

// An approver must see the digits that the tool will get, and a double cannot hold every number.
const keepDigits = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && context ? JSON.rawJSON(context.source) : value;

export const parse = (text) => JSON.parse(text, keepDigits);

const failure = (fields) => Object.assign(new Error(), fields);

async function send(method, url, { body, headers, signal, key = kept.get("key") } = {}) {
  if (isRestarting) return new Promise(() => {}); // what the last caller began ends here
  const response = await fetch(url, {
    method,
    signal,
    body: body && JSON.stringify(body),
    headers: {
      "X-Local-User": "true", // unless the key or the address names another
      ...(key && { Authorization: `Bearer ${key}` }),
      ...(body && { "Content-Type": "application/json" }),
      ...headers,
    },
  }).catch((error) => {
    throw signal?.aborted ? error : failure({ code: "offline", message: "The server cannot be reached." });
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  if (response.status === 401 && kept.get("caller") && key === kept.get("key")) restart("", "You have been signed out.");
  throw failure({ message: `The server answered ${response.status}.`, ...error, status: response.status });
}

export async function call(method, url, options) {
  return parse(await (await send(method, url, options)).text());
}

/** The events of a stream, each with its `id`. */
export async function* stream(url, options) {
  const response = await send("GET", url, options);
  if (response.status === 204) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const frames = (rest + read.value).split("\n\n");
    rest = frames.pop();
    for (const frame of frames) {
      const [id, data] = [/(?:^|\n)id: ([^\n]*)/, /(?:^|\n)data: ([^\n]*)/].map((field) => field.exec(frame)?.[1]);
      if (data) yield { id, event: parse(data) };
    }
  }
}

/**
 * One user of one agent. A screen is given its place when it is made, and its buttons keep that place, so none can come
 * to act on another user.
 */
export class Place {
  constructor(agent, user) {
    Object.freeze(Object.assign(this, { agent, user: user || undefined }));
  }

  url(segments, query) {
    const path = ["api", "agents", this.agent, ...segments].map(encodeURIComponent).join("/");
    return `${path}?${given({ user: this.user, ...query })}`;
  }

  get(segments, query, signal) {
    return call("GET", this.url(segments, query), { signal });
  }

  post(segments, body = {}) {
    return call("POST", this.url(segments), { body });
  }

  delete(segments, query) {
    return call("DELETE", this.url(segments, query));
  }

  /** The address of a screen in this place. */
  at(screen, rest) {
    return { screen, agent: this.agent, user: this.user, ...rest };
  }

  /** Starts the name of whatever the tab keeps for this place. */
  get prefix() {
    return JSON.stringify([this.agent, this.user]);
  }

  /** Whether a change may have touched this place. */
  isTouchedBy({ agent, user, everyone }) {
    return !agent || (agent === this.agent && (everyone || user === this.user));
  }
}

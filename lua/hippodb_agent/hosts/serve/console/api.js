// The HTTP API, as the console's user sees it.

/** Who and what the page is about. It is kept for the life of the tab, so that a reload comes back to it. */
export const session = {
  key: "", agent: "", user: "", conversation: "", view: "chat", operator: false,
  ...JSON.parse(sessionStorage.getItem("hippo")),
};

export function remember(changes) {
  sessionStorage.setItem("hippo", JSON.stringify(Object.assign(session, changes)));
}

export const newId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) => byte.toString(16).padStart(2, "0")).join("");

/** The address of a resource of the current agent, for the current user. */
export function address(segments, query = {}) {
  const pairs = Object.entries({ user: session.operator && session.user, ...query }).filter(([, value]) => value);
  const path = ["api", "agents", session.agent, ...segments].map(encodeURIComponent).join("/");
  return `${path}?${new URLSearchParams(pairs)}`;
}

async function send(method, url, { body, headers = {}, signal } = {}) {
  if (session.key) headers.Authorization = `Bearer ${session.key}`;
  headers["X-Local-User"] = "true"; // unless the key or the address names another
  if (body) headers["Content-Type"] = "application/json";
  const response = await fetch(url, { method, headers, signal, body: body && JSON.stringify(body) });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  const message = refusal.error?.message ?? `The server answered ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

// An approver must see the digits that the tool will get, and a double cannot hold every number.
const keepDigits = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && context ? JSON.rawJSON(context.source) : value;

export async function call(method, url, body) {
  return JSON.parse(await (await send(method, url, { body })).text(), keepDigits);
}

async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const frames = (rest + read.value).split("\n\n");
    rest = frames.pop();
    for (const frame of frames) {
      const fields = /^id: ([^\n]*)\nevent: [^\n]*\ndata: ([^\n]*)$/.exec(frame);
      if (fields) yield { id: fields[1], event: JSON.parse(fields[2], keepDigits) };
    }
  }
}

/**
 * Gives `onEvent` each event of a turn, once, reconnecting if the stream breaks. With `message` it starts the turn;
 * without, it joins the one in progress, if any.
 */
export async function follow(conversation, message, onEvent, signal) {
  const start = address(["conversations", conversation, "messages"]);
  const resume = address(["conversations", conversation, "events"]);
  let lastId;
  for (let failures = 0; ; failures++) {
    try {
      const headers = { Accept: "text/event-stream", ...(lastId && { "Last-Event-ID": lastId }) };
      const response = message && !lastId
        ? await send("POST", start, { body: message, headers, signal })
        : await send("GET", resume, { headers, signal });
      if (response.status === 204) return;
      for await (const { id, event } of eventsOf(response)) {
        [lastId, failures] = [id, 0];
        onEvent(event);
        if (event.type === "result") return;
      }
      throw new Error("The connection to the server was lost.");
    } catch (error) {
      if (error.status || signal.aborted || failures === 5) throw error;
    }
    await new Promise((resolve) => setTimeout(resolve, 200 * 2 ** failures));
  }
}

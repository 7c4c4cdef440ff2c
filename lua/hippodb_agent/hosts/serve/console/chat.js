// The conversation: its history, the turn in progress, and the composer.

import { address, call, follow, newId, remember, session } from "./api.js";
import { $, el, empty, guarded, when } from "./dom.js";
import { Turn } from "./turn.js";

const transcript = $("transcript");
let shown; // which agent, user and conversation the transcript holds
let leaving = new AbortController();
let turns = new Map();
let waitingFor = ""; // the ids of the approvals that the last turn waits for
let running = 0;
let images = [];

const idsOf = (approvals) => approvals.map(({ id }) => id).join();
const readHistory = () => call("GET", address(["conversations", session.conversation]));

function addTurn(turn = new Turn()) {
  transcript.querySelector(".empty")?.remove();
  transcript.append(turn.element);
  return turn;
}

async function attend(message, onEvent) {
  const { signal } = leaving;
  let begun = false;
  try {
    await follow(session.conversation, message, (event) => {
      if (!begun) [begun, running, $("stop").hidden] = [true, running + 1, false];
      if (event.type === "result") waitingFor = idsOf(event.approvals ?? []);
      onEvent(event);
    }, signal);
  } finally {
    if (begun) running--;
    $("stop").hidden = running === 0;
  }
}

/** Follows the turn in progress, if there is one. Its stream starts afresh, so it replaces what is stored. */
function join() {
  const turn = new Turn();
  let isResumed = false;
  return attend(undefined, (event) => {
    if (event.type === "accepted") {
      isResumed = event.text === undefined;
      if (!isResumed) turn.say(event.text);
      addTurn(turn);
    }
    turn.hear(event);
    const stored = turns.get(turn.id);
    if (isResumed) stored?.wait([]);
    else stored?.element.remove();
    if (isResumed && event.type === "result") guarded(load)();
  });
}

async function load() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const { messages, approvals } = await readHistory();
  if (signal.aborted) return;
  turns = new Map();
  transcript.replaceChildren(empty("Say something", "Each round's tools, timings and cost appear with the reply."));
  for (const message of messages) {
    if (!turns.has(message.turn)) turns.set(message.turn, addTurn()).get(message.turn).say(message.text);
    else if (message.role !== "user") turns.get(message.turn).recall(message);
  }
  waitingFor = idsOf(approvals);
  turns.get(approvals[0]?.turn_id)?.wait(approvals);
  transcript.scrollTop = transcript.scrollHeight;
  guarded(join)();
}

async function listConversations() {
  const { conversations } = await call("GET", address(["conversations"]));
  $("conversations").replaceChildren(...conversations.slice(0, 100).map(({ conversation, updated }) => el("li", {},
    el("button", {
      class: "quiet", title: when(updated * 1000), "aria-current": conversation === session.conversation,
      onclick: guarded(() => open(conversation)),
    }, conversation))));
}

function open(conversation) {
  remember({ conversation });
  $("message").focus();
  return refresh();
}

export async function refresh() {
  const today = new Date().toLocaleDateString("sv"); // which writes dates as ISO 8601 does
  if (!session.conversation) remember({ conversation: `${today}-${newId().slice(0, 6)}` });
  const wanted = JSON.stringify([session.key, session.agent, session.user, session.conversation]);
  const isOther = wanted !== shown;
  shown = wanted;
  await Promise.all([listConversations(), isOther && load()]);
}

/** Notices a decision that was made elsewhere. */
export async function poll() {
  if (waitingFor && !running && idsOf((await readHistory()).approvals) !== waitingFor) await load();
}

function showImages() {
  $("attachments").replaceChildren(...images.map((image) => el("li", {}, el("button", {
    type: "button", "aria-label": `Remove ${image.name}`, title: "Remove",
    onclick: () => {
      images = images.filter((other) => other !== image);
      showImages();
    },
  }, el("img", { src: image.url, alt: "" })))));
}

function attach(files) {
  for (const file of [...files].filter(({ type }) => type.startsWith("image/"))) {
    const reader = new FileReader();
    reader.onload = () => {
      images.push({ name: file.name, type: file.type, url: reader.result });
      showImages();
    };
    reader.readAsDataURL(file);
  }
}

async function send(event) {
  event.preventDefault();
  const [text, attached] = [$("message").value, images];
  if (!text.trim() && attached.length === 0) return;
  [$("message").value, images] = ["", []];
  showImages();
  if (waitingFor) transcript.querySelectorAll(".approval").forEach((card) => card.remove()); // this closes them
  const turn = addTurn();
  turn.say(text, attached);
  turn.hear({ type: "accepted" });
  transcript.scrollTop = transcript.scrollHeight;
  const message = {
    text,
    request_id: newId(),
    images: attached.map(({ type, url }) => ({ media_type: type, data: url.slice(url.indexOf(",") + 1) })),
    reasoning_effort: $("effort").value || undefined,
    timezone: Intl.DateTimeFormat().resolvedOptions().timeZone,
  };
  try {
    await attend(message, (heard) => turn.hear(heard));
  } catch (error) {
    if (error.name === "AbortError") return;
    turn.fail(error.message);
    if (!$("message").value && images.length === 0) [$("message").value, images] = [text, attached];
    return showImages();
  }
  await listConversations();
}

const stop = guarded(() => call("POST", address(["conversations", session.conversation, "stop"])));

$("composer").addEventListener("submit", guarded(send));
$("message").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  $("composer").requestSubmit();
});
$("message").addEventListener("paste", ({ clipboardData }) => attach(clipboardData.files));
$("attach").addEventListener("click", () => $("files").click());
$("files").addEventListener("change", ({ target }) => {
  attach(target.files);
  target.value = "";
});
$("stop").addEventListener("click", stop);
$("chat").addEventListener("keydown", ({ key }) => key === "Escape" && running && stop());
$("new-conversation").addEventListener("click", guarded(() => open("")));
document.addEventListener("decided", guarded(() => waitingFor && load()));

// The transcript follows new text, unless its reader has scrolled back.
let isAtEnd = true;
transcript.addEventListener("scroll", () => {
  isAtEnd = transcript.scrollHeight - transcript.scrollTop - transcript.clientHeight < 60;
});
new MutationObserver(() => isAtEnd && (transcript.scrollTop = transcript.scrollHeight))
  .observe(transcript, { childList: true, subtree: true });

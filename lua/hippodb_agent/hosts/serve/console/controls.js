// Buttons, dialogs and the other controls that screens share.

import { go, here, href } from "./address.js";
import { el, fill, show, sync } from "./dom.js";
import { count, problem } from "./format.js";

const DOUBLE_CLICK_MS = 700;
const DOUBLE_CLICK_PX = 5;
const TYPING_MS = 120;
const TOAST_MS = 8000;

export const PAGE = 50;

export const toasts = el(".toasts", { role: "status" });

export function toast(content) {
  const note = el(".toast", content);
  fill(toasts, note);
  setTimeout(() => note.remove(), TOAST_MS);
}

let lastClick;

/** The second half of a double click counts for nothing, whatever has come under the pointer meanwhile. */
function isRepeat({ detail, timeStamp, clientX: x, clientY: y }) {
  if (detail === 0) return false; // a key
  const last = lastClick;
  lastClick = { timeStamp, x, y };
  return detail > 1
    || (last && timeStamp - last.timeStamp < DOUBLE_CLICK_MS && Math.hypot(x - last.x, y - last.y) < DOUBLE_CLICK_PX);
}

/** A button that changes something. It runs once at a time, and reports a failure. */
export function action(selector, label, run, attributes) {
  const button = el(selector, { type: "button", ...attributes }, label);
  button.addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault());
  button.addEventListener("click", async (event) => {
    event.preventDefault();
    if (isRepeat(event) || button.ariaDisabled === "true") return;
    button.ariaDisabled = "true"; // `disabled` would drop the focus
    try {
      await run();
    } catch (error) {
      toast(problem(error));
    }
    button.ariaDisabled = null;
  });
  return button;
}

/** Opens a dialog, which closes with `scope`. `content` is given the function that closes it. */
export function dialog(scope, title, content) {
  if (scope.signal.aborted) return;
  const life = scope.child();
  const close = () => life.close();
  const element = el("dialog", { "aria-label": title, onclose: close }, el("h2", title), content(close));
  life.signal.addEventListener("abort", () => {
    element.close();
    element.remove();
  });
  document.body.appendChild(element).showModal();
}

/** Asks before doing `run`. The dialog stays, with the cause, if that fails. */
export const confirm = (scope, { title, body, verb, run }) => dialog(scope, title, (close) => {
  const failure = el("");
  const attempt = () => run().then(close, (error) => fill(failure, problem(error)));
  return [body, failure,
    el(".controls.end", el("button", { onclick: close, autofocus: true }, "Cancel"), action("button.danger.solid", verb, attempt))];
});

export const copyButton = (label, text) => navigator.clipboard && action("button.quiet", label, async () => {
  await navigator.clipboard.writeText(text());
  toast("Copied.");
});

export function download(name, text) {
  const url = URL.createObjectURL(new Blob([text]));
  el("a", { href: url, download: name }).click();
  URL.revokeObjectURL(url);
}

/** A field whose text is the address's `q`. */
export function searchField(scope, label) {
  let timer;
  const field = el("input.search", { type: "search", "aria-label": label, placeholder: label, value: here().q });
  const search = () => {
    timer = undefined;
    if (!scope.signal.aborted) go({ ...here(), q: field.value, page: undefined }, { replace: true });
  };
  field.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(search, TYPING_MS);
  });
  scope.listen(window, "hashchange", () => timer ?? (field.value = here().q ?? ""));
  return field;
}

/** Where the address's page starts. */
export const offsetOf = ({ page }) => (Math.max(parseInt(page, 10) || 1, 1) - 1) * PAGE;

/** Links to the pages before and after one that shows `shown` items. */
export function pager({ address, shown, total, hasMore = offsetOf(address) + PAGE < total }) {
  const offset = offsetOf(address);
  const link = (label, step) => el("a.button.quiet", { href: href({ ...address, page: offset / PAGE + 1 + step }) }, label);
  const range = shown > 0 && `${count(offset + 1)}–${count(offset + shown)}${total ? ` of ${count(total)}` : ""}`;
  return el("nav.pager", { "aria-label": "Pages", hidden: !offset && !hasMore },
    el("span.faint", range), offset > 0 && link("Previous", -1), hasMore && link("Next", 1));
}

/**
 * A list that follows the address's `q` and `page`. `read(address, signal)` gives `{ items, total }` or
 * `{ items, hasMore }`, and `row(item, address)` draws each. `reads` names any other part of the address that it uses.
 */
export function pagedList(scope, { label, read, row, keyOf, nothing, when, reads = [] }) {
  const [list, note, foot] = [el("ul.rows", { "aria-label": label }), el(""), el("")];
  const queryOf = (address) => JSON.stringify(["q", "page", ...reads].map((name) => address[name]));
  let page, asked;
  const draw = () => {
    const address = here();
    const { items, ...paging } = page;
    sync(list, items.map((item) => ({ item, address })), ({ item }) => keyOf(item), ({ item }) => el("li", row(item, address)));
    fill(note, items.length === 0 && el("p.nothing", address.q ? "Nothing matches." : nothing));
    show(foot, { ...paging, address, shown: items.length }, pager);
  };
  const { status, refresh } = scope.watch({
    when,
    read(signal) {
      asked = queryOf(here());
      return read(here(), signal);
    },
    draw(found) {
      if (page && page.asked !== asked) element.scrollTop = 0;
      page = { ...found, asked };
      draw();
    },
  });
  scope.listen(window, "hashchange", () => (queryOf(here()) !== asked ? refresh() : page?.asked === asked && draw()));
  const element = el(".paged", status, list, note, foot);
  return element;
}

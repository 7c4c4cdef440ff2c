// Building blocks for the page. Strings become text nodes: nothing in the console parses HTML.

const present = (children) => children.flat(Infinity).filter(Boolean);

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

/**
 * An element, as in `el("p.faint", { title }, "text")`. The attributes may be left out. One such as `onclick` takes a
 * function. Children that are empty or false are left out.
 */
export function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  return build(document.createElement(tag || "div"), { class: classes.join(" ") || undefined, ...attributes }, rest);
}

export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const fill = (element, ...children) => element.replaceChildren(...present(children));

const FOCUSABLE = "a, button, summary, input, select, textarea";

/** Swaps two elements, keeping the focus and the open folds where they were. */
function replace(old, fresh) {
  const focused = [old, ...old.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);
  const twin = [fresh, ...fresh.querySelectorAll(FOCUSABLE)][focused];
  const isSame = twin && twin.textContent === document.activeElement.textContent;
  for (const { dataset } of old.querySelectorAll("details[data-fold][open]")) {
    fresh.querySelector(`[data-fold="${CSS.escape(dataset.fold)}"]`)?.toggleAttribute("open", true);
  }
  old.replaceWith(fresh);
  if (isSame) twin.focus({ preventScroll: true }); // never a different control that has come into its place
}

const drawn = new WeakMap();

/**
 * Makes the children of `parent` show `items`. An item that has not changed keeps its element untouched. One that has
 * is passed to its element's `update`, or else is drawn again.
 */
export function sync(parent, items, keyOf, draw) {
  const before = drawn.get(parent) ?? new Map();
  const after = new Map(items.map((item) => [keyOf(item), { item, signature: JSON.stringify(item) }]));
  for (const [key, { element }] of before) if (!after.has(key)) element.remove();
  let next = parent.firstChild;
  for (const [key, entry] of after) {
    const old = before.get(key);
    if (old && old.element !== next) parent.insertBefore(old.element, next);
    else if (old) next = next.nextSibling;
    const isKept = old && (old.signature === entry.signature || old.element.update);
    entry.element = isKept ? old.element : draw(entry.item);
    if (!old) parent.insertBefore(entry.element, next);
    else if (!isKept) replace(old.element, entry.element);
    else if (old.signature !== entry.signature) old.element.update(entry.item);
  }
  drawn.set(parent, after);
}

/** Shows one value in `parent`, and draws it again only if it has changed. */
export const show = (parent, value, draw) => sync(parent, value ? [value] : [], () => 0, draw);

const ICONS = {
  chat: "M4 5h16v11H10l-4 4v-4H4z",
  inbox: "M4 13l2.5-8h11L20 13v6H4zM4 13h5l1 2h4l1-2h5",
  memory: "M9 7a2.5 2.5 0 1 1-5 0 2.5 2.5 0 0 1 5 0M20 9a2.5 2.5 0 1 1-5 0 2.5 2.5 0 0 1 5 0"
    + "M13 18a2.5 2.5 0 1 1-5 0 2.5 2.5 0 0 1 5 0M9 7.5l6 1M7.3 9.5l2.4 6M16 11l-4 5",
  rules: "M12 3l7 3v5c0 5-3 8-7 10-4-2-7-5-7-10V6zM9 12l2 2 4-4",
  schedules: "M20 12a8 8 0 1 1-16 0 8 8 0 0 1 16 0M12 8v4l3 2",
  users: "M15.5 8a3.5 3.5 0 1 1-7 0 3.5 3.5 0 0 1 7 0M5 20c0-4 3-5.5 7-5.5s7 1.5 7 5.5",
  theme: "M19 14.5A8 8 0 0 1 9.5 5a7.5 7.5 0 1 0 9.5 9.5",
  add: "M12 5v14M5 12h14",
  back: "M14 6l-6 6 6 6",
  close: "M6 6l12 12M18 6L6 18",
  file: "M7 3h7l4 4v14H7zM14 3v4h4",
  done: "M5 12.5l4.5 4.5L19 7",
  failed: "M6 6l12 12M18 6L6 18",
  unknown: "M9 9a3 3 0 1 1 4.5 2.6c-1 .6-1.5 1.2-1.5 2.4M12 18v.1",
  open: "M6 12h.1M12 12h.1M18 12h.1",
};

export const icon = (name) =>
  svg("svg", { class: `icon ${name}`, viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));

export const chip = (text, tone = "plain") => el(`span.chip.${tone}`, text);

export const empty = (title, ...rest) => el(".empty", el("h2", title), el("p", rest));

/** A list of names and values. Rows without a value are left out. */
export const pairs = (rows) => el("dl", rows.map(([name, value]) => value && [el("dt", name), el("dd", value)]));

/** A fold whose content is made when it is first opened. */
export function fold(name, summary, content) {
  const details = el("details", { "data-fold": name }, el("summary", summary));
  details.addEventListener("toggle", () => details.append(el(".inside", content())), { once: true });
  return details;
}

/** The text, with each place that holds `part` marked. */
export function marked(text, part) {
  if (!part?.trim()) return text;
  const pattern = new RegExp(`(${part.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "iu");
  return text.split(pattern).map((piece, index) => (index % 2 ? el("mark", piece) : piece));
}

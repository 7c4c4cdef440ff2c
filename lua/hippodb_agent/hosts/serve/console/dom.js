// Building blocks for the page. Strings become text nodes: nothing here, or anywhere in the console, parses HTML.

export const $ = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

/** An element. An attribute such as `onclick` takes a function; children that are empty or false are left out. */
export const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const empty = (title, text) => el("div", { class: "empty" }, el("h2", {}, title), el("p", {}, text));

export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const duration = (ms) => (ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`);

export const dollars = (cost) => `$${cost.toFixed(cost < 0.1 ? 4 : 2)}`;

export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });

export const plain = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** Shows a problem at the top of the page; with no argument, clears it. */
export function report(error) {
  $("problem").textContent = error?.message ?? "";
  $("problem").hidden = !error;
}

/** Wraps an event handler so that its failure is reported. */
export const guarded = (action) => async (event) => {
  try {
    report();
    await action(event);
  } catch (error) {
    if (error.name !== "AbortError") report(error);
  }
};

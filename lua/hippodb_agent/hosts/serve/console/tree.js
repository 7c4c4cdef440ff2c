// JSON as a tree that can be folded. A large value costs nothing until it is opened.

import { parse } from "./api.js";
import { el, fold } from "./dom.js";

const SMALL_BYTES = 400;
const PREVIEW_LENGTH = 90;
const OPEN_ITEMS = 40;

const isBranch = (value) => value && typeof value === "object" && !JSON.isRawJSON?.(value) && Object.keys(value).length > 0;

const leaf = (value) => (typeof value === "string" && value ? el("span.string", value) : el("span.literal", JSON.stringify(value)));

function branch(name, value, depth) {
  const key = el("span.key", name);
  if (!isBranch(value)) return el(".leaf", key, leaf(value));
  const text = JSON.stringify(value);
  const node = fold(undefined, [key, el("span.preview", text.slice(0, PREVIEW_LENGTH))], () => branches(value, depth - 1));
  node.open = text.length < SMALL_BYTES || (depth > 0 && name !== "tools" && Object.keys(value).length <= OPEN_ITEMS);
  return node;
}

const branches = (value, depth) => Object.entries(value).map(([name, inner]) => branch(name, inner, depth));

export const tree = (value, depth = 2) => el(".tree", isBranch(value) ? branches(value, depth) : leaf(value));

/** A tool's result: a tree if it is JSON, and otherwise the text. */
export function resultTree(text) {
  try {
    return tree(parse(text), 1);
  } catch {
    return tree(text);
  }
}

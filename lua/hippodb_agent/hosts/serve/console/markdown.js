// The part of Markdown that models use, built as elements. Images stay text: loading one would tell its host
// whatever a model was talked into putting in the address.

import { el } from "./dom.js";

const INLINE = /`([^`\n]+)`|\*\*([^*\n]+)\*\*|\*([^*\s][^*\n]*)\*|(?<!!)\[([^[\]\n]+)\]\((https?:\/\/[^\s()]+)\)/g;
const ITEM = /^\s*(?:[-*+]|(\d+)[.)])\s+/;
const HEADING = /^#{1,6}\s+/;
const FENCE = /^\s*```/;
const TABLE_ROW = /^\s*\|/;

function inline(text) {
  const nodes = [];
  let at = 0;
  for (const match of text.matchAll(INLINE)) {
    const [whole, code, strong, emphasis, label, href] = match;
    nodes.push(text.slice(at, match.index));
    if (code) nodes.push(el("code", {}, code));
    else if (strong) nodes.push(el("strong", {}, strong));
    else if (emphasis) nodes.push(el("em", {}, emphasis));
    else nodes.push(el("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, label));
    at = match.index + whole.length;
  }
  return [...nodes, text.slice(at)];
}

function table(lines) {
  const cells = (line) => line.trim().replace(/^\||\|$/g, "").split("|");
  const row = (line, index) => el("tr", {}, cells(line).map((cell) => el(index ? "td" : "th", {}, inline(cell))));
  return el("table", {}, lines.filter((line) => !/^[\s|:-]+$/.test(line)).map(row));
}

function list(lines) {
  const start = ITEM.exec(lines[0])[1];
  return el(start ? "ol" : "ul", { start }, lines.map((line) => el("li", {}, inline(line.replace(ITEM, "")))));
}

const isProse = (line) => line.trim() && ![FENCE, HEADING, ITEM, TABLE_ROW].some((start) => start.test(line));

export function markdown(text) {
  const lines = text.split("\n");
  const blocks = [];
  let at = 0;
  const take = (belongs) => {
    const from = at;
    while (at < lines.length && belongs(lines[at])) at++;
    return lines.slice(from, at);
  };
  while (at < lines.length) {
    const line = lines[at];
    if (FENCE.test(line)) {
      at++;
      blocks.push(el("pre", {}, take((next) => !FENCE.test(next)).join("\n")));
      at++;
    } else if (HEADING.test(line)) blocks.push(el("h3", {}, inline(lines[at++].replace(HEADING, ""))));
    else if (ITEM.test(line)) blocks.push(list(take((next) => ITEM.test(next))));
    else if (TABLE_ROW.test(line)) blocks.push(table(take((next) => TABLE_ROW.test(next))));
    else if (isProse(line)) blocks.push(el("p", {}, inline(take(isProse).join("\n"))));
    else at++;
  }
  return blocks;
}

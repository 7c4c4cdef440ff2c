// Markdown, parsed by markdown-it. Its tokens become elements directly, so no HTML is ever parsed.

import { el } from "./dom.js";

const parser = window.markdownit({ html: false, linkify: true });
parser.linkify.set({ fuzzyLink: false }); // "main.py" is a file

/** A link that leaves the console. Any address but the web's or mail's is shown as text. */
export const outsideLink = (href, ...children) => /^(https?|mailto):/i.test(href)
  ? el("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, children)
  : el("span", children);

function opened(token) {
  if (token.tag === "a") return outsideLink(token.attrGet("href"));
  const element = el(token.tag, { start: token.attrGet("start") ?? undefined });
  element.style.textAlign = token.attrGet("style")?.replace("text-align:", "") ?? "";
  return element;
}

function leaf(token) {
  switch (token.type) {
    case "code_inline":
      return el("code", token.content);
    case "fence":
    case "code_block":
      return el("pre", { tabindex: 0 }, el("code", token.content));
    case "image": // loading it would tell its host what the model wrote in the address
      return outsideLink(token.attrGet("src"), `[Image: ${token.content}]`);
    default:
      return token.tag ? el(token.tag) : token.content;
  }
}

function render(tokens, root) {
  const open = [root];
  for (const token of tokens.filter(({ hidden }) => !hidden)) {
    if (token.nesting > 0) open.push(open.at(-1).appendChild(opened(token)));
    else if (token.nesting < 0) open.pop();
    else if (token.type === "inline") render(token.children, open.at(-1));
    else open.at(-1).append(leaf(token));
  }
  return root;
}

export const markdown = (text) => render(parser.parse(text, {}), el(".markdown"));

/**
 * Markdown as Vue nodes. No HTML string is ever made, so nothing in the text can become an element or a request.
 * Backslashes, entities, tags and a list's numbers stay as they were written.
 */

import type { MarkedToken, Token, Tokens } from "marked";
import { h, isVNode, type VNodeChild } from "vue";
import CodeBlock from "./CodeBlock.vue";
import { t } from "./messages";
import { parse } from "./parse";

/** `whole` is for what a person judges or signs: there, no address is hidden behind a link's words. */
export function renderMarkdown(text: string, whole = false): VNodeChild[] {
  try {
    return parse(text).map((block) => {
      const rendered = node(block, whole);
      // Markdown drops some text, such as a table's surplus cells.
      return letters(shownBy(rendered)) === letters(block.raw) ? rendered : literal(block.raw);
    });
  } catch {
    // Nesting can be deep enough to overflow the stack.
    return [literal(text)];
  }
}

const literal = (text: string) => h("p", { class: "literal" }, text.trimEnd());
const letters = (text: string) => text.replace(/[^\p{L}\p{N}]/gu, "");

/** In the order of the source. A node's `written` is the source of one that shows it in another form. */
function shownBy(node: unknown): string {
  if (Array.isArray(node)) return node.map(shownBy).join("");
  if (!isVNode(node)) return typeof node === "string" ? node : "";
  const { value = "", language = "", code = "" } = node.props ?? {};
  return written.get(node) ?? `${value}${language}${code}${shownBy(node.children)}`;
}

const written = new WeakMap<object, string>();

function standsFor(token: MarkedToken, node: ReturnType<typeof h>): VNodeChild {
  written.set(node, token.raw);
  return node;
}

const nodes = (tokens: Token[], whole: boolean): VNodeChild[] =>
  (tokens as MarkedToken[]).map((token) => node(token, whole));

function node(token: MarkedToken, whole: boolean): VNodeChild {
  const inner = (tokens: Token[]) => nodes(tokens, whole);
  switch (token.type) {
    case "space":
      return null;
    case "paragraph":
      return h("p", inner(token.tokens));
    case "heading":
      // The page's own title is its only h1.
      return h(`h${Math.min(token.depth + 1, 6)}`, inner(token.tokens));
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, inner(token.tokens));
    case "br":
      return [token.raw.trim(), h("br")];
    case "hr":
      return h("hr");
    case "code":
      return h(CodeBlock, { code: token.text, language: token.lang ?? "" });
    case "codespan":
      return h("code", token.text);
    case "list":
      return h(token.ordered ? "ol" : "ul", inner(token.items));
    case "list_item":
      return h("li", { value: /^\s*(\d+)/.exec(token.raw)?.[1] }, inner(token.tokens));
    case "checkbox":
      return standsFor(token, h("span", token.checked ? "☑ " : "☐ "));
    case "table":
      return table(token, whole);
    case "link":
    case "image":
      return link(token, whole);
    case "text":
      return token.tokens ? inner(token.tokens) : token.raw;
    case "html":
      if (/^<br\s*\/?>$/i.test(token.raw)) return standsFor(token, h("br"));
      return token.block ? literal(token.raw) : token.raw;
    default:
      return token.raw;
  }
}

function table({ header, rows }: Tokens.Table, whole: boolean): VNodeChild {
  const row = (tag: string, cells: Tokens.TableCell[]) =>
    h(
      "tr",
      cells.map((cell) => h(tag, { class: cell.align }, nodes(cell.tokens, whole))),
    );
  const body = rows.map((cells) => row("td", cells));
  return h("table", { tabindex: 0 }, [h("thead", [row("th", header)]), h("tbody", body)]);
}

/** What leads nowhere on the web is text, such as `calls[0](5)` or a link to a file. */
function link(token: Tokens.Link | Tokens.Image, whole: boolean): VNodeChild {
  const { href, title, raw } = token;
  const bare = !/^!?\[/.test(raw);
  if (!/^(https?:\/\/|mailto:)/i.test(href) || title || (whole && !bare)) return raw;
  const words = token.type === "image" ? t.image(token.text) : bare ? token.text : nodes(token.tokens, whole);
  return standsFor(token, h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, words));
}

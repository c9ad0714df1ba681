/** Markdown as Vue nodes. No HTML string is ever made, so nothing in the text can become an element or a request. */

import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { h, type VNodeChild } from "vue";
import CodeBlock from "./CodeBlock.vue";
import { t } from "./messages";

/** With `verbatim`, links, entities, escapes and HTML are left as they were written. */
export function renderMarkdown(text: string, verbatim = false): VNodeChild[] {
  try {
    return nodes(Lexer.lex(text, { gfm: true, breaks: true }), verbatim);
  } catch {
    // Nesting can be deep enough to overflow the stack.
    return [h("p", text)];
  }
}

const VERBATIM = ["link", "image", "escape", "html", "def", "checkbox"];

const nodes = (tokens: Token[], verbatim: boolean): VNodeChild[] =>
  (tokens as MarkedToken[]).map((token) => node(token, verbatim));

function node(token: MarkedToken, verbatim: boolean): VNodeChild {
  const inner = (tokens: Token[]) => nodes(tokens, verbatim);
  if (verbatim && VERBATIM.includes(token.type)) {
    const block = token.type === "def" || (token.type === "html" && token.block);
    return block ? h("p", { class: "literal" }, token.raw.trimEnd()) : token.raw;
  }
  switch (token.type) {
    case "space":
    case "def":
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
    case "hr":
      return h(token.type);
    case "code":
      return h(CodeBlock, { code: token.text, language: token.lang?.split(/\s/)[0] ?? "" });
    case "codespan":
      return h("code", token.text);
    case "list":
      return h(token.ordered ? "ol" : "ul", { start: token.ordered ? token.start : null }, inner(token.items));
    case "list_item":
      return h("li", { value: verbatim ? /^\s*(\d+)/.exec(token.raw)?.[1] : undefined }, inner(token.tokens));
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return table(token, verbatim);
    case "link":
      return link(token.href, inner(token.tokens));
    case "image":
      return link(token.href, [t.image(token.text)]);
    case "text":
      return token.tokens ? inner(token.tokens) : verbatim ? token.text : decode(token.text);
    case "escape":
      return token.text;
    case "html":
      if (/^<br\s*\/?>$/i.test(token.raw)) return h("br");
      return token.block ? h("p", { class: "literal" }, token.raw.trimEnd()) : token.raw;
  }
}

function table({ header, rows }: Tokens.Table, verbatim: boolean): VNodeChild {
  const row = (tag: string, cells: Tokens.TableCell[]) =>
    h(
      "tr",
      cells.map((cell) => h(tag, { class: cell.align }, nodes(cell.tokens, verbatim))),
    );
  const body = rows.map((cells) => row("td", cells));
  return h("table", { tabindex: 0 }, [h("thead", [row("th", header)]), h("tbody", body)]);
}

function link(target: string, children: VNodeChild[]): VNodeChild {
  if (!/^(https?:\/\/|mailto:)/i.test(target)) return children;
  const href = decode(target);
  return h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, children);
}

/** The browser knows every entity, and is given nothing else to parse. */
function decode(text: string): string {
  return text.replace(/&#?\w{1,32};/g, (entity) => {
    const decoded = new DOMParser().parseFromString(`<body>${entity}`, "text/html").body.textContent ?? entity;
    // HTML also takes a prefix for an entity, as in "&notable;". Markdown does not.
    return decoded.length > 2 ? entity : decoded;
  });
}

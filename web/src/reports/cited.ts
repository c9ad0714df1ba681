/** A report's Markdown as Vue nodes, with a node of the caller's choice for each citation. */

import { h, isVNode, type VNodeChild } from "vue";
import { renderMarkdown } from "../markdown/render";

const CITATION = /\[(E\d+(?:\s*[,，、;；]\s*E\d+)*)\]/;

type Cite = (id: string) => VNodeChild;

export const renderCited = (text: string, cite: Cite): VNodeChild => marked(renderMarkdown(text, true), cite);

function marked(node: unknown, cite: Cite): VNodeChild {
  if (typeof node === "string") return cited(node, cite);
  if (Array.isArray(node)) return joined(node.flat(Infinity)).map((child) => marked(child, cite));
  if (!isVNode(node) || typeof node.type !== "string" || node.type === "code" || !node.children) {
    return node as VNodeChild;
  }
  return h(node.type, node.props, [marked(node.children, cite)]);
}

/** What Markdown took for a link arrives as a text of its own. */
function joined(nodes: unknown[]): unknown[] {
  const all: unknown[] = [];
  for (const node of nodes) {
    if (typeof node === "string" && typeof all.at(-1) === "string") all.push(all.pop() + node);
    else all.push(node);
  }
  return all;
}

const cited = (text: string, cite: Cite): VNodeChild[] =>
  text.split(CITATION).map((part, index) => (index % 2 ? part.match(/E\d+/g)!.map(cite) : part));

/** So that a page in English draws Chinese with Chinese glyphs, and a screen reader speaks it. */
export function languageOf(text: string): string | undefined {
  const count = (letters: RegExp) => text.match(letters)?.length ?? 0;
  const chinese =
    count(/\p{Script=Han}/gu) > count(/[a-z]+/gi) && !/[\p{Script=Hiragana}\p{Script=Hangul}]/u.test(text);
  return chinese ? "zh" : undefined;
}

/** A report's Markdown as Vue nodes, with a node of the caller's choice for each citation. */

import { h, isVNode, type VNodeChild } from "vue";
import { renderMarkdown } from "../markdown/render";
import { t } from "./messages";

const CITATION = /\[(E\d+(?:\s*[,，、;；]\s*E\d+)*)\]/;

type Cite = (id: string) => VNodeChild;
type Mark = (text: string) => VNodeChild;

/** Each of the `refused` figures is put in a `mark`, wherever it stands whole. */
export function renderCited(text: string, cite: Cite, refused: string[] = []): VNodeChild {
  const escaped = refused.map((it) => it.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")).sort((a, b) => b.length - a.length);
  const figure = new RegExp(String.raw`(?<!\d[.,]?)(${escaped.join("|") || "(?!)"})(?![.,]?\d)`);
  const plain: Mark = (part) =>
    part.split(figure).map((piece, index) => (index % 2 ? h("mark", { title: t.refused }, piece) : piece));
  return marked(renderMarkdown(text, true), (whole) =>
    whole.split(CITATION).map((part, index) => (index % 2 ? part.match(/E\d+/g)!.map(cite) : plain(part))),
  );
}

function marked(node: unknown, mark: Mark): VNodeChild {
  if (typeof node === "string") return mark(node);
  if (Array.isArray(node)) return joined(node.flat(Infinity)).map((child) => marked(child, mark));
  if (!isVNode(node) || typeof node.type !== "string" || node.type === "code" || !node.children) {
    return node as VNodeChild;
  }
  return h(node.type, node.props, [marked(node.children, mark)]);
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

/** So that a page in English draws Chinese with Chinese glyphs, and a screen reader speaks it. */
export function languageOf(text: string): string | undefined {
  const count = (letters: RegExp) => text.match(letters)?.length ?? 0;
  const chinese =
    count(/\p{Script=Han}/gu) > count(/[a-z]+/gi) && !/[\p{Script=Hiragana}\p{Script=Hangul}]/u.test(text);
  return chinese ? "zh" : undefined;
}

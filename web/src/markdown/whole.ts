/** Markdown for what a person judges or signs: it may lose its marks, but none of its words. */

import { h, isVNode, type VNodeChild } from "vue";
import { renderMarkdown } from "./render";

/** Markdown drops some text, such as a table's surplus cells. Then the source is shown as it stands. */
export function renderWhole(text: string): VNodeChild[] {
  const rendered = renderMarkdown(text, true);
  return letters(shownBy(rendered)) === letters(text) ? rendered : [h("p", { class: "literal" }, text)];
}

const letters = (text: string) => text.replace(/[^\p{L}\p{N}]/gu, "");

export function shownBy(node: unknown): string {
  if (Array.isArray(node)) return node.map(shownBy).join("");
  if (!isVNode(node)) return typeof node === "string" ? node : "";
  const { value = "", language = "", code = "" } = node.props ?? {};
  return `${value}${language}${code}${shownBy(node.children)}`;
}

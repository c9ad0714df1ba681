/** Loaded when the first block of code is shown, and each language when it is first needed. */

import type { LanguageFn } from "highlight.js";
import { createLowlight } from "lowlight";
import { h, type VNodeChild } from "vue";
import "./syntax.css";

/** By the names that a block of code may give. */
const LANGUAGES: Record<string, () => Promise<{ default: LanguageFn }>> = {
  "bash sh zsh shell console": () => import("highlight.js/lib/languages/bash"),
  "c h cpp c++": () => import("highlight.js/lib/languages/c"),
  css: () => import("highlight.js/lib/languages/css"),
  "diff patch": () => import("highlight.js/lib/languages/diff"),
  "go golang": () => import("highlight.js/lib/languages/go"),
  java: () => import("highlight.js/lib/languages/java"),
  "javascript js jsx mjs cjs": () => import("highlight.js/lib/languages/javascript"),
  "json jsonc": () => import("highlight.js/lib/languages/json"),
  "python py": () => import("highlight.js/lib/languages/python"),
  "rust rs": () => import("highlight.js/lib/languages/rust"),
  sql: () => import("highlight.js/lib/languages/sql"),
  "typescript ts tsx": () => import("highlight.js/lib/languages/typescript"),
  "xml html svg vue": () => import("highlight.js/lib/languages/xml"),
  "yaml yml": () => import("highlight.js/lib/languages/yaml"),
};
const lowlight = createLowlight();

/** Highlighting more would stall the page while a reply streams. */
const MAX_LENGTH = 20_000;

export type Highlighter = (code: string) => VNodeChild;
type Part = ReturnType<typeof lowlight.highlight>["children"][number];

async function parserFor(language: string): Promise<((code: string) => Part[]) | null> {
  const names = Object.keys(LANGUAGES).find((names) => names.split(" ").includes(language.toLowerCase()));
  if (!names) return null;
  if (!lowlight.registered(names)) lowlight.register(names, (await LANGUAGES[names]!()).default);
  return (code) =>
    code.length > MAX_LENGTH ? [{ type: "text", value: code }] : lowlight.highlight(names, code).children;
}

export async function highlighterFor(language: string): Promise<Highlighter | null> {
  const parse = await parserFor(language);
  return parse && ((code) => parse(code).map(node));
}

export interface Token {
  text: string;
  classes?: string;
}

/** The tokens of each line. The lines are read as one text, since a comment or a string may span several. */
export async function tokensByLine(language: string, lines: string[]): Promise<Token[][]> {
  const parse = await parserFor(language);
  if (!parse) return lines.map((text) => [{ text }]);
  const found: Token[][] = [[]];
  const add = (part: Part, classes?: string) => {
    if (part.type === "element")
      for (const inner of part.children) add(inner, [part.properties.className].flat().join(" "));
    if (part.type !== "text") return;
    part.value.split("\n").forEach((text, index) => {
      if (index) found.push([]);
      if (text) found.at(-1)!.push({ text, classes });
    });
  };
  for (const part of parse(lines.join("\n"))) add(part);
  return found;
}

function node(part: Part): VNodeChild {
  if (part.type === "element") return h("span", { class: part.properties.className }, part.children.map(node));
  return part.type === "text" ? part.value : null;
}

/** Loaded when the first block of code is shown. */

import bash from "highlight.js/lib/languages/bash";
import c from "highlight.js/lib/languages/c";
import css from "highlight.js/lib/languages/css";
import diff from "highlight.js/lib/languages/diff";
import go from "highlight.js/lib/languages/go";
import java from "highlight.js/lib/languages/java";
import javascript from "highlight.js/lib/languages/javascript";
import json from "highlight.js/lib/languages/json";
import python from "highlight.js/lib/languages/python";
import rust from "highlight.js/lib/languages/rust";
import sql from "highlight.js/lib/languages/sql";
import typescript from "highlight.js/lib/languages/typescript";
import xml from "highlight.js/lib/languages/xml";
import yaml from "highlight.js/lib/languages/yaml";
import { createLowlight } from "lowlight";
import { h, type VNodeChild } from "vue";

const lowlight = createLowlight({
  bash,
  c,
  css,
  diff,
  go,
  java,
  javascript,
  json,
  python,
  rust,
  sql,
  typescript,
  xml,
  yaml,
});
lowlight.registerAlias({ bash: ["shell", "console"], c: ["cpp", "c++"], xml: ["vue"] });

/** Highlighting more would stall the page while a reply streams. */
const MAX_LENGTH = 20_000;

type Part = ReturnType<typeof lowlight.highlight>["children"][number];

export function highlight(code: string, language: string): VNodeChild {
  if (code.length > MAX_LENGTH || !lowlight.registered(language)) return code;
  return lowlight.highlight(language, code).children.map(node);
}

function node(part: Part): VNodeChild {
  if (part.type === "element") return h("span", { class: part.properties.className }, part.children.map(node));
  return part.type === "text" ? part.value : null;
}

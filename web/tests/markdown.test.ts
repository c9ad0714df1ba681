import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { isVNode } from "vue";
import { renderMarkdown } from "../src/markdown/render";

const cases = JSON.parse(readFileSync("../tests/support/markdown_cases.json", "utf8"));

function outline(node: unknown): string {
  if (Array.isArray(node)) return node.map(outline).join("");
  if (!isVNode(node)) return String(node ?? "");
  const { value = "", language = "", code = "", href } = node.props ?? {};
  const inner = `${value && `${value}.`}${language && `${language}:`}${code}${outline(node.children)}`;
  if (href) return `<a ${href}>${inner}</a>`;
  return typeof node.type === "string" ? `<${node.type}>${inner}</${node.type}>` : `<pre>${inner}</pre>`;
}

const shown = (text: string, whole = false) => outline(renderMarkdown(text, whole)).replace(/^<p>|<\/p>$/g, "");

test.each<string>(cases["as written"])("%j is shown as written", (text) => {
  expect([shown(text), shown(text, true)]).toEqual([text, text]);
});

test.each(Object.entries(cases.marked))("%j is marked up", (text, expected) => {
  expect([shown(text), shown(text, true)]).toEqual([expected, expected]);
});

test.each<string>(cases["nothing hidden"])("nothing of %j is hidden", (text) => {
  expect(shown(text)).toContain("4711");
});

test.each([
  ["见https://a.test/b，然后", "https://a.test/b"],
  ["见https://a.test这是", "https://a.test"],
  ["见https://a.test/了解详情", "https://a.test/"],
  ["（https://a.test/b?c=1）。", "https://a.test/b?c=1"],
  ["见https://a.test/b/c.html.后面", "https://a.test/b/c.html"],
  ["见https://a.test/b/c这里", "https://a.test/b/c"],
  ["见https://a.test/wiki/长城。好", "https://a.test/wiki/长城"],
  ["见https://a.test/s?q=退款&p=2，好", "https://a.test/s?q=退款&p=2"],
  ["See https://a.test/café_(x)~1.", "https://a.test/café_(x)~1"],
])("the address in %j ends where it should", (text, address) => {
  expect(shown(text)).toBe(text.replace(address, `<a ${address}>${address}</a>`));
});

test("what is signed hides no address behind words", () => {
  const text = "[fine](https://a.test/x)";
  expect([shown(text), shown(text, true)]).toEqual(["<a https://a.test/x>fine</a>", text]);
});

test("blocks are still blocks", () => {
  expect(shown("# A\n\n> b\\\n> c\n\n1. one\n7. two\n\n- [x] done<br>\n\n```sh\nls\n```")).toBe(
    "<h2>A</h2><blockquote><p>b\\<br></br>c</p></blockquote><ol><li>1.one</li><li>7.two</li></ol>" +
      "<ul><li><span>☑ </span>done<br></br></li></ul><pre>sh:ls</pre>",
  );
});

test("no mix of marks changes a number or loses a word", () => {
  const parts = [
    ..."~~***__`|\\[]()<>#+-.,&; \n\n",
    "**",
    "~~",
    "3",
    "57",
    "9",
    "ab",
    "中文",
    "：",
    "\n1. ",
    "\n|-|\n",
  ];
  const words = (text: string) => text.match(/\d+|[ab中文]/g);
  let seed = 1;
  const pick = () => parts[(seed = (seed * 48271) % 2147483647) % parts.length];
  for (let round = 0; round < 5000; round++) {
    const text = Array.from({ length: 14 }, pick).join("");
    // Emphasis leaves no gap between its neighbours; a block, a cell or a box of code does.
    const seen = shown(text, true)
      .replace(/<\/?(?:em|strong|del)>/g, "")
      .replace(/<\/?(?:h\d|[uo]l|li|blockquote|[bh]r|table|thead|tbody|t[rhd]|code|span|p|pre)>/g, " ");
    expect(words(seen), JSON.stringify(text)).toEqual(words(text));
  }
});

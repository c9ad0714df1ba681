import { expect, test } from "vitest";
import { h, isVNode } from "vue";
import { litOf, type RunPath } from "../src/live/path";
import { languageOf, renderCited } from "../src/reports/cited";
import type { Outcome } from "../src/revisions/api";
import { compare } from "../src/revisions/compare";

function outline(node: unknown): string {
  if (Array.isArray(node)) return node.map(outline).join("");
  return isVNode(node) ? `<${String(node.type)}>${outline(node.children)}</>` : String(node ?? "");
}

test.each([
  ["Down [E1, E22].", "<p>Down <cite>E1</><cite>E22</>.</>"],
  ["下降[E1，E2][E3]。", "<p>下降<cite>E1</><cite>E2</><cite>E3</>。</>"],
  ["Down [E1](2024).", "<p>Down <cite>E1</>(2024).</>"],
  ["[E1]: down", "<p><cite>E1</>: down</>"],
  ["`[E1]` [E] [1] <b>", "<p><code>[E1]</> [E] [1] <b></>"],
  ["**结论：**销量下降 [E1]", "<p><strong>结论：</>销量下降 <cite>E1</></>"],
  ["|a|\n|-|\n|*b [E1]*|", "<table><thead><tr><th>a</></></><tbody><tr><td><em>b <cite>E1</></></></></></>"],
])("the citations in %j", (text, expected) => {
  expect(outline(renderCited(text, (id) => h("cite", id)))).toBe(expected);
});

test("a refused figure is marked only where it stands whole", () => {
  const marked = renderCited("$5 or $50, 45% or 1.45% [E1]", (id) => h("cite", id), ["45%", "$5"]);
  expect(outline(marked)).toBe("<p><mark>$5</> or $50, <mark>45%</> or 1.45% <cite>E1</></>");
});

test("only a text that is mostly Chinese is marked so", () => {
  const texts = ["华东销量下降 [E1]", "Sales fell most in 华东.", "売上が下落した"];
  expect(texts.map(languageOf)).toEqual(["zh", undefined, undefined]);
});

const visit = (id: string, stage: string, summary: string, reused = false) => {
  return { id, stage, name: stage, summary, reused, output: {}, workflow: null };
};

test("two revisions are compared stage by stage, and a report by its title and text", () => {
  const outcome = (visits: object[], report: object) => ({ path: { visits }, reports: [report] }) as Outcome;
  const first = outcome(
    [visit("v1", "a", "A"), visit("v2", "b", "B"), visit("v3", "ask", "?"), visit("v4", "write", "Written")],
    { visit: "v4", title: "Old", text: "Text" },
  );
  const second = outcome(
    [visit("v1", "a", "A", true), visit("v5", "b", "B"), visit("v6", "c", "C"), visit("v7", "write", "Written")],
    { visit: "v7", title: "New", text: "Text" },
  );
  const changes = compare(first, second).map(({ name, change }) => `${name} ${change}`);
  expect(changes).toEqual(["a reused", "b same", "c added", "write changed", "ask removed"]);
});

test("the canvas shows a stage as reused until the revision visits it", () => {
  const done = { status: "done", visits: 1 };
  const visits = [visit("v1", "a", "", true), visit("v2", "b", "", true), visit("v3", "b", "")];
  const { stages } = litOf({ stages: { a: done, b: done }, routes: [], visits } as unknown as RunPath);
  expect([stages.a?.status, stages.b?.status]).toEqual(["reused", "done"]);
});

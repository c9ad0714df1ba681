import { EditorState } from "@codemirror/state";
import { expect, test } from "vitest";
import { applyEdits, editsBetween, shownForm } from "../src/editor/source/exact";
import { frontmatter, spanOfStage } from "../src/editor/source/frontmatter";
import { differInEndingsOnly, stretchesOf } from "../src/editor/versions/changes";

test("an edit keeps the byte order mark and every line's own ending, and a new line takes the usual one", () => {
  const edits = [
    { from: 0, to: 0, insert: "#" },
    { from: 5, to: 5, insert: "\nd" },
  ];
  expect(applyEdits("\uFEFFa\r\nb\nc\r\n", edits)).toBe("\uFEFF#a\r\nb\nc\r\nd\r\n");
});

test("the edits between any two texts lead from one to the other, whatever their endings", () => {
  let seed = 1;
  const below = (limit: number) => (seed = (seed * 48271) % 2147483647) % limit;
  const text = () => Array.from({ length: below(12) }, () => ["a", "b", "😀", "\n", "\r\n", "\r"][below(6)]).join("");
  for (let round = 0; round < 3000; round++) {
    const [exact, wanted] = [(below(2) ? "\uFEFF" : "") + text(), shownForm(text())];
    const changes = editsBetween(shownForm(exact), wanted);
    expect(shownForm(applyEdits(exact, changes))).toBe(wanted);
    expect(
      EditorState.create({ doc: exact.replace("\uFEFF", "") })
        .update({ changes })
        .newDoc.toString(),
    ).toBe(wanted);
  }
});

test("a caret between two changes stays on its word", () => {
  const doc = "entry: a\ngoal: here\nid: a\n";
  const changes = editsBetween(doc, "entry: first\ngoal: here\nid: first\n");
  const { state } = EditorState.create({ doc, selection: { anchor: doc.indexOf("here") } }).update({ changes });
  expect(state.sliceDoc(state.selection.main.head)).toMatch(/^here/);
});

test.each([
  ["a", "id: a\n    output:\n      id: b"],
  ["b", "{goal: x, id: 'b'}"],
  ["c", null],
])("the stage %s is found by its own id only", (id, text) => {
  const doc =
    "---\nother:\n  - id: c\nstages:\n  - id: a\n    output:\n      id: b\n  - {goal: x, id: 'b'}\n---\n- id: c\n";
  const span = spanOfStage(EditorState.create({ doc, extensions: frontmatter }), id);
  expect(span && doc.slice(span.from, span.to).trim()).toBe(text);
});

test("a diff numbers both sides and folds what is far from a change", () => {
  const before = Array.from({ length: 20 }, (_, index) => `line ${index + 1}\n`).join("");
  const stretches = stretchesOf(before, before.replace("line 10\n", ""));
  const open = stretches.flatMap(({ lines, folded }) => (folded ? [] : lines));
  expect(open.map((line) => line.before)).toEqual([7, 8, 9, 10, 11, 12, 13]);
  expect(open.map((line) => line.after)).toEqual([7, 8, 9, undefined, 10, 11, 12]);
  expect(stretches.flatMap(({ lines }) => lines)).toHaveLength(20);
  expect([differInEndingsOnly("\uFEFFa\r\nb\r\n", "a\nb"), differInEndingsOnly("a\n", "b\n")]).toEqual([true, false]);
});

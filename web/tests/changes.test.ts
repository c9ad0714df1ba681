import { expect, test } from "vitest";
import type { Event } from "../src/api/types";
import { linesOf, modesOf } from "../src/changes/patch";
import { openCommanded, screensOf } from "../src/changes/screens";
import type { Conversation } from "../src/chat/conversation";
import { isShown } from "../src/chat/entries";
import { tokensByLine } from "../src/markdown/highlight";

const HEADER = "diff --git a/a.py b/a.py\nindex 1111111..2222222 100644\n--- a/a.py\n+++ b/a.py\n";
const texts = (hunks: string) => linesOf(HEADER + hunks, "No break").map(({ text }) => text);

test("lines are numbered from each hunk's start, and may look like a header", () => {
  expect(linesOf(`${HEADER}@@ -4,2 +4,2 @@\n a\n--- b\n+++ c\n@@ -20,0 +21 @@\n+@@ -1 +1 @@\n`, "")).toEqual([
    { kind: "remark", text: "@@ -4,2 +4,2 @@" },
    { kind: "same", text: "a", before: 4, after: 4 },
    { kind: "removed", text: "-- b", before: 5 },
    { kind: "added", text: "++ c", after: 5 },
    { kind: "remark", text: "@@ -20,0 +21 @@" },
    { kind: "added", text: "@@ -1 +1 @@", after: 21 },
  ]);
});

test("a change that can't be seen is spelt out", () => {
  expect(texts("@@ -1 +1 @@\n-a\n+a\r\n").slice(1)).toEqual(["a", "a␍"]);
  expect(texts("@@ -1 +1 @@\n-a\r\n+a\n").slice(1)).toEqual(["a␍", "a"]);
  expect(texts("@@ -1 +1 @@\n-a\r\n+b\r\n").slice(1)).toEqual(["a", "b"]);
  expect(texts("@@ -1 +1 @@\n-a\n+a\n\\ No newline at end of file\n").slice(1)).toEqual(["a", "a", "No break"]);
  expect(texts("@@ -0,0 +1 @@\n+a\u202eb\n").slice(1)).toEqual(["a\\u{202e}b"]);
});

test("a patch that was cut, or has no hunk, gives the lines that it has", () => {
  expect(texts("@@ -1,900 +1,900 @@\n-a\n+b")).toEqual(["@@ -1,900 +1,900 @@", "a", "b"]);
  expect(texts("")).toEqual([]);
});

test("modes come from the header alone", () => {
  expect(modesOf("diff --git a/a b/a\nold mode 100644\nnew mode 100755\n")).toEqual({
    before: "100644",
    after: "100755",
  });
  expect(modesOf("diff --git a/a b/a\nnew file mode 120000\nindex 000..111\n")).toEqual({ after: "120000" });
  expect(modesOf(`${HEADER}@@ -1 +1 @@\nnew mode 100755\n`)).toEqual({ before: "100644", after: "100644" });
});

test("a string that spans lines is coloured on each, and no text is lost", async () => {
  const lines = ['x = """one', "", 'two""" # end'];
  const found = await tokensByLine("py", lines);
  expect(found.map((line) => line.map(({ text }) => text).join(""))).toEqual(lines);
  expect(found[2]![0]).toEqual({ text: 'two"""', classes: "hljs-string" });
  expect(await tokensByLine("Makefile", ["a"])).toEqual([[{ text: "a" }]]);
});

test("the transcript leaves out a checkpoint's progress, and the notice that repeats an undo's line", () => {
  const notice = (level: string, progress: number[] | null = null) => ({ type: "notice", data: { level, progress } });
  const shown = (event: object, previous?: object) => isShown(event as Event, previous as Event, new Set());
  const undone = { type: "files_undone", data: {} };
  expect([shown(notice("info")), shown(undone), shown(notice("error"), undone)]).toEqual([true, true, true]);
  expect([shown(notice("info", [1, 9])), shown(notice("info"), undone)]).toEqual([false, false]);
});

test.each([
  ["/diff", { panel: { runId: "r1" }, undo: null }],
  [" /DIFF --stage fix ", { panel: { runId: "r1", stage: "fix" }, undo: null }],
  ['/undo "fix"', { panel: null, undo: { runId: null, stage: "fix", redo: false } }],
  ["/redo", { panel: null, undo: { runId: null, redo: true } }],
  ["/redo fix", { panel: null, undo: null }],
  ["/undo what you did", { panel: null, undo: null }],
  ["/different", { panel: null, undo: null }],
])("%s opens %j", (text, wanted) => {
  const conversation = { id: "c1", snapshot: { run_id: "r1" } } as Conversation;
  expect(openCommanded(conversation, text)).toBe(Boolean(wanted.panel ?? wanted.undo));
  expect({ ...screensOf(conversation) }).toEqual(wanted);
});

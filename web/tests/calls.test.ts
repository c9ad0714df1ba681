import { expect, test } from "vitest";
import { diffOf, exitStatusOf, subjectOf } from "../src/chat/calls";
import { isCallShown } from "../src/chat/entries";

const call = (name: string, given: unknown) => ({ key: "1.0", name, arguments: JSON.stringify(given) });
const result = (text: string, error: string | null = null) => ({ key: "1.0", text, error });

test("an edit keeps the lines that it did not change", () => {
  expect(diffOf(call("edit_file", { old: "a\nb", new: "a\nb\nc" }))).toEqual([
    { kind: "same", text: "a" },
    { kind: "same", text: "b" },
    { kind: "added", text: "c" },
  ]);
});

test.each(["{", "null", "[1]", "7", '{"old": 1, "path": {}}'])("the arguments %s have no diff or subject", (text) => {
  const malformed = { key: "1.0", name: "edit_file", arguments: text };
  expect([diffOf(malformed), subjectOf(malformed)]).toEqual([null, ""]);
});

test("only a command's last line gives its exit status", () => {
  expect(exitStatusOf(call("run_command", {}), result("[exit status 9]\n[exit status 2]"))).toBe(2);
  expect(exitStatusOf(call("read_file", {}), result("[exit status 9]"))).toBe(0);
});

test.each([
  [null, false],
  ["refused_by_reviewer", false],
  ["gate_stopped", false],
  ["bad_arguments", true],
])("a report with the error %s is shown: %s", (error, shown) => {
  expect(isCallShown(call("report_workflow_stage", {}), result("", error))).toBe(shown);
});

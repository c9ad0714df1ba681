import { expect, test } from "vitest";
import type { ListedWorkflow } from "../src/api/types";
import { choicesFor, commandsOf, testsAndTask, workflowLine } from "../src/workflow/choices";

const usages = ["/workflow", "/workflow NAME [TASK]", "/workflow stop", "/workflow save NAME", "/help"];
const commands = commandsOf(Object.fromEntries(usages.map((usage) => [usage, ""])));
const library = [
  { name: "audit", description: "Stops a bug early. 查找缺陷" },
  { name: "fix-bug", description: "Find the cause." },
  { name: "stopwatch", description: "Times things." },
] as ListedWorkflow[];

test.each([
  ["/", ["/workflow", "/workflow stop", "/workflow save", "/help"]],
  ["/HE", ["/help"]],
  ["/workflow", ["audit", "fix-bug", "stopwatch", "/workflow stop", "/workflow save"]],
  ["/workflow BUG", ["fix-bug", "audit"]],
  ["/workflow find cause", ["fix-bug"]],
  ["/workflow 缺陷", ["audit"]],
  ["/workflow stop", ["/workflow stop", "stopwatch", "audit"]],
  ["/workflow nothing", []],
  ["/workflow fix-bug the cause", undefined],
  ["/workflow save ", undefined],
  ["/etc/hosts is empty", undefined],
  ["", undefined],
])("%j offers %j", (text, offered) => {
  expect(choicesFor(text, commands, library)?.map((it) => it.workflow?.name ?? it.text)).toEqual(offered);
});

test("a task may have several lines", () => {
  expect(workflowLine("/workflow fix-bug\none\ntwo")).toMatchObject({ name: "fix-bug", task: "one\ntwo" });
});

test.each([
  ['--tests "make \\"a b\\"" Fix it', 'make "a b"', "Fix it"],
  ["--tests='t -k \"a\"'\nDon't", 't -k "a"', "Don't"],
  ["--tests ./check", "./check", ""],
  ['Mend gradle --tests "Foo"', "", 'Mend gradle --tests "Foo"'],
])("a test command is taken only from before the task: %s", (text, tests, task) => {
  expect(testsAndTask(text)).toEqual({ tests, task });
});

import { afterEach, beforeEach, expect, test, vi } from "vitest";
import type { Document, FileEdit } from "../src/editor/documents";
import { Editing } from "../src/editor/editing";
import { forgetDrafts } from "../src/ui/drafts";

/** The server's stand-in keeps JSON where the real one keeps YAML, and drops `false` as that one drops defaults. */
const START = '{ "stages": [{"id": "a"}] }';
let editing: Editing;
let held: (() => void)[] | null;
let offline: boolean;
/** What the server's stand-in has saved, and what another tab does to it. */
let stored: string;
let elsewhere: (source: string) => string;

function answerTo({ source, workflow }: { source: string; workflow?: object }) {
  if (workflow) source = JSON.stringify(workflow, (_, value) => (value === false ? undefined : value));
  const read = { name: "job", source, hash: source, dialect: "stages", problems: [], files: [] };
  return { ...read, workflow: source.endsWith("}") ? JSON.parse(source) : null } as unknown as Document;
}

function save({ edits }: { edits: FileEdit[] }) {
  stored = elsewhere(edits[0]?.mine.text ?? stored);
  return { document: answerTo({ source: stored }), files: {} };
}

beforeEach(async () => {
  [held, offline, stored, elsewhere] = [null, false, START, (source) => source];
  forgetDrafts();
  vi.useFakeTimers();
  vi.stubGlobal("fetch", async (url: string, { body }: { body: string }) => {
    if (offline) throw new TypeError();
    if (held) await new Promise<void>((release) => held!.push(release));
    const answer = (url.endsWith("/edits") ? save : answerTo)(JSON.parse(body));
    return { ok: true, headers: new Headers(), text: async () => JSON.stringify(answer) };
  });
  editing = Editing.open(answerTo({ source: START }));
  await editing.save();
});
afterEach(() => void vi.useRealTimers());

const settle = () => vi.advanceTimersByTimeAsync(300);

test("undo goes back through both kinds of edit to the same bytes, and typing is one step", async () => {
  for (const goal of ["F", "Fi", "Fix"]) editing.set(["stages", 0, "goal"], goal);
  await settle();
  editing.setSource(editing.source.replace("Fix", "Mend"));
  await settle();
  expect(editing.data.stages).toEqual([{ id: "a", goal: "Mend" }]);
  editing.undo();
  editing.undo();
  expect([editing.source, editing.canUndo]).toEqual([START, false]);
  editing.redo();
  expect(editing.source).toContain("Fix");
});

test("a late answer does not touch a newer edit, and the server's form does not replace the user's", async () => {
  held = [];
  editing.set(["description"], "Old");
  await settle();
  editing.set(["auto_activate"], false);
  editing.set(["description"], "New");
  await settle();
  for (const release of held.reverse()) release();
  await settle();
  expect(editing.source).toContain("New");
  expect(editing.data).toMatchObject({ description: "New", auto_activate: false });
});

test("an edit on the canvas waits for the source that was typed just before it", async () => {
  editing.setSource('{"stages": [{"id": "a"}], "description": "Typed"}');
  editing.set(["entry"], "a");
  await settle();
  expect(JSON.parse(editing.source)).toMatchObject({ description: "Typed", entry: "a" });
});

test("a broken source keeps its text and the last good data, which can't be edited", async () => {
  editing.setSource("{ oops");
  await settle();
  editing.removeStage("a");
  expect([editing.broken, editing.source, editing.data.stages]).toEqual([true, "{ oops", [{ id: "a" }]]);
});

test("a failed save says so, and is tried again unasked", async () => {
  offline = true;
  editing.set(["entry"], "a");
  await vi.advanceTimersByTimeAsync(1000);
  expect([editing.stuck, Boolean(editing.trouble)]).toEqual([true, true]);
  await expect(editing.asShown(() => Promise.reject(new Error("asked")))).rejects.toThrow("not saved");
  offline = false;
  await vi.advanceTimersByTimeAsync(3000);
  expect([editing.dirty, editing.trouble, JSON.parse(stored).entry]).toEqual([false, "", "a"]);
});

test("a merge leaves the user's form of a field, and can't be undone", async () => {
  editing.set(["stages", 0, "review"], false);
  elsewhere = (source) => source.replace("{", '{"description":"Theirs",');
  await editing.save();
  expect(editing.data).toEqual({ description: "Theirs", stages: [{ id: "a", review: false }] });
  expect([editing.arrived, editing.canUndo]).toEqual([["WORKFLOW.md"], false]);
});

test("what is typed while a save is on its way stays, unsaved", async () => {
  editing.set(["entry"], "a");
  await settle();
  held = [];
  const saving = editing.save();
  await settle();
  editing.set(["description"], "Later");
  held[0]!();
  expect([await saving, editing.dirty, editing.data.description]).toEqual([true, true, "Later"]);
});

test("a rename is refused with a reason, or keeps the stage selected", () => {
  editing.selected = "a";
  editing.set(["stages", 1], { id: "b" });
  for (const id of ["", " c", "c\nd", "b"]) expect(editing.rename("a", id)).toBeTruthy();
  expect([editing.rename("a", "c d"), editing.selected]).toEqual([null, "c d"]);
  editing.undo();
  expect(editing.selected).toBe("a");
});

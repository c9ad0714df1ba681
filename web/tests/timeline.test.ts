import { expect, test } from "vitest";
import type { Event, Snapshot } from "../src/api/types";
import { timelineOf, type Stretch } from "../src/engine/timeline";
import { foremost } from "../src/engine/visits";

type Step = [run: string, data: object];

const entered = (visit: string, kind: string, tracks: Record<string, number> = {}, thread: string | null = null) => {
  const within = Object.entries(tracks).map(([opener, number]) => ({ visit: opener, number }));
  return { step: "entered", visit, stage: visit, name: visit, kind, within, thread, values: {} };
};
const finished = (visit: string) => ({ step: "finished", visit, stage: visit, status: "done", summary: visit });

function fold(steps: Step[], { first = 1, run = "r1", active = [] as object[], retries = {} } = {}) {
  const events = steps.map(([run_id, data], index) => {
    return { seq: first + index, run_id, data, type: "step" in data ? "workflow_progress" : "reply" };
  });
  const snapshot = { run_id: run, status: "running", requests: [], active } as unknown as Snapshot;
  const timeline = timelineOf({ events: events as Event[], snapshot, records: { amended: [], retries } });
  return { ...timeline, top: timeline.entries.flatMap((entry) => (entry as Stretch).visits ?? []) };
}

test("two runs that number their visits alike are kept apart", () => {
  const { top } = fold(
    [
      ["r1", entered("v1", "command")],
      ["r2", entered("v1", "command")],
    ],
    {
      run: "r2",
      active: [{ visit: "v1", state: "running" }],
    },
  );
  expect(top.map((visit) => visit.state)).toEqual(["stopped", "running"]);
});

test("a visit has the retries that the server counted for it, in its own run", () => {
  const steps = ["r1", "r2"].map((run): Step => [run, entered("v1", "command")]);
  const { top } = fold(steps, { run: "r2", retries: { r1: { v1: 2 } } });
  expect(top.map((visit) => visit.retries)).toEqual([2, undefined]);
});

test("an agent that keeps its memory has each reply under the visit that it was for", () => {
  const thread = "agent:writer:r1.main";
  const { top } = fold([
    ["r1", entered("v1", "agent", {}, thread)],
    ["r1", { thread, text: "One" }],
    ["r1", finished("v1")],
    ["r1", entered("v2", "agent", {}, thread)],
    ["r1", { thread, text: "Two" }],
  ]);
  expect(top.map((visit) => visit.events.map((event) => event.seq))).toEqual([[2], [5]]);
});

test("visits whose containers began on an older page are still nested, and ask for that page", () => {
  const { top, cut } = fold(
    [
      ["r1", entered("v9", "set", { v1: 0, v2: 5 })],
      ["r1", finished("v2")],
      ["r1", finished("v1")],
    ],
    {
      first: 400,
    },
  );
  expect(cut).toBe(true);
  expect(top.map((visit) => visit.name)).toEqual(["v1"]);
  expect(top[0]?.children[0]?.children.map((visit) => visit.name)).toEqual(["v9"]);
});

test("a capped list keeps what ranks highest, in its own order", () => {
  expect(foremost(["a", "B", "c", "d", "E"], 3, (it) => Number(it < "a"))).toEqual(["a", "B", "E"]);
});

test("each revision that feedback makes stands by itself, with copies of what it reuses", () => {
  const revised = (parent: string) => ({ step: "started", parent, feedback: { text: "No", reused: ["v3"] } });
  const { top, cut } = fold(
    [
      ["r1", entered("v1", "parallel")],
      ["r1", entered("v2", "agent", { v1: 0 })],
      ["r1", entered("v3", "agent", { v1: 1 })],
      ...["v2", "v3", "v1"].map((visit): Step => ["r1", finished(visit)]),
      ["r2", revised("r1")],
      ["r2", entered("v4", "agent", { v1: 0 })],
      ...["v4", "v1"].map((visit): Step => ["r2", finished(visit)]),
      ["r3", revised("r2")],
      ["r3", entered("v5", "agent", { v1: 0 })],
    ],
    { first: 50, run: "r3", active: ["v1", "v5"].map((visit) => ({ visit, state: "running" })) },
  );
  expect(
    top.map((it) => [it.state, ...it.children.map(({ id, state, reused }) => `${id} ${reused ? "reused" : state}`)]),
  ).toEqual([
    ["done", "v2 done", "v3 done"],
    ["done", "v3 reused", "v4 done"],
    ["running", "v3 reused", "v5 running"],
  ]);
  expect(cut).toBe(false);
});

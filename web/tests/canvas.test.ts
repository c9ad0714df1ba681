import { expect, test } from "vitest";
import { curveOf } from "../src/canvas/curves";
import { type Stage, stagesOf, withValue } from "../src/canvas/data";
import * as edits from "../src/canvas/edits";
import { brief, renamedIn } from "../src/canvas/expressions";
import { enters } from "../src/canvas/geometry";
import { gatesOf, kindOf, kinds } from "../src/canvas/kinds";
import { HEIGHT, layOut, neighbour, WIDTH } from "../src/canvas/layout";
import { portsOf, routesOf } from "../src/canvas/routes";
import type { WorkflowData } from "../src/canvas/types";
import { inFormWords } from "../src/forms/wording";
import { KINDS } from "./kinds";

kinds.value = KINDS;

/** Names `id` in every place that can name a stage, and `old` in places that can't. */
const naming = (id: string, read: string): WorkflowData => ({
  entry: id,
  body: "See steps.old.",
  stages: [
    {
      id,
      goal: "Read steps.old.summary.",
      next: [
        { to: "pick", when: "old" },
        { to: id, gate: false },
      ],
    },
    { id: "pick", kind: "switch", cases: [{ if: `steps${read}.visits > 1`, to: id }], default: id },
    { id: "fan", kind: "parallel", branches: ["pick", id], on_error: `goto:${id}` },
    { id: "again", kind: "loop", body: id, until: `steps${read}.output.ok`, for_each: `steps${read}.output.all` },
    { id: "audit", kind: "review", reject_to: id, if: `steps.fan.output.branches${read}.n` },
    { id: "gather", kind: "evidence", from: [id, "fan"] },
    {
      id: "pay",
      kind: "command",
      run: "echo steps.old",
      confirm: `steps${read}.output.big`,
      idempotency_key: `steps${read}.summary`,
    },
    { id: "keep", kind: "set", vars: { old: `steps${read}.status` }, with: { old: `steps${read}.output` } },
  ],
});
const routes = (data: WorkflowData) => [...stagesOf(data).values()].flatMap(routesOf);
const drawn = (data: WorkflowData) => routes(data).map(({ from, role, to }) => `${from} ${role} ${to}`);

test("a rename reaches every reference and no prose", () => {
  expect(edits.renameStage(naming("old", ".old"), "old", "new")).toEqual(naming("new", ".new"));
  expect(edits.renameStage(naming("old", ".old"), "old", "new-one")).toEqual(naming("new-one", "['new-one']"));
});

test.each([
  ["steps.a.x and steps.ab.x and steps.b.a", "b2", "steps.b2.x and steps.ab.x and steps.b.a"],
  [`steps["a"].x + steps [ 'a' ].y + steps . a.z`, "c", `steps["c"].x + steps['c'].y + steps.c.z`],
  [String.raw`'steps.a' == "it\"s steps.a" or steps.a`, "c", String.raw`'steps.a' == "it\"s steps.a" or steps.c`],
  ["input.steps.a or my_steps.a or (x).steps.a", "c", "input.steps.a or my_steps.a or (x).steps.a"],
  [
    "steps.other.output.branches.a or steps.fan['output'].branches.a",
    "c",
    "steps.other.output.branches.a or steps.fan['output'].branches.c",
  ],
  ["steps.a.visits-1", "审核", "steps.审核.visits-1"],
  ["steps.a", "1", "steps['1']"],
  ["steps.a", "it's $&", String.raw`steps['it\'s $&']`],
])("in %s, a becomes %s", (before, to, after) => {
  expect(renamedIn(before, "a", to, (id) => id === "fan")).toBe(after);
});

test("a label leaves out whose output it reads", () => {
  expect(brief("not steps['a-b'].output.found or steps.c.visits")).toBe("not found or steps.c.visits");
});

test("deleting a stage takes the routes to it, and hands on the start", () => {
  const rest = edits.removeStage(naming("old", ".old"), "old");
  expect(drawn(rest)).toEqual(["fan branch pick"]);
  expect(rest.entry).toBe("pick");
  expect(stagesOf(rest).get("gather")?.from).toEqual(["fan"]);
});

test("a route of each role is reconnected, deleted and drawn again without touching the others", () => {
  const data = naming("old", ".old");
  expect(new Set(routes(data).map((it) => it.role)).size).toBe(8);
  for (const [index, route] of routes(data).entries()) {
    expect(routes(edits.reconnect(data, route, "keep"))).toEqual(routes(data).with(index, { ...route, to: "keep" }));
    const without = edits.disconnect(data, route);
    expect(drawn(without)).toEqual(drawn(data).toSpliced(index, 1));
    expect(drawn(edits.connect(without, route.from, route.role, route.to)).sort()).toEqual(drawn(data).sort());
  }
});

test("a kind that the client has never seen is drawn and renamed by what the schema says of it", () => {
  const mail = (id: string) => ({
    stages: [{ id }, { id: "send", kind: "mail", if_bounced: id, attach: id, unless: `steps.${id}.ok`, body: "old" }],
  });
  expect(portsOf({ kind: "mail" })).toEqual(["if_bounced", "next", "error"]);
  expect(drawn(mail("old"))).toEqual(["send if_bounced old"]);
  expect(edits.renameStage(mail("old"), "old", "new")).toEqual(mail("new"));
  expect(drawn(edits.connect(mail("old"), "send", "if_bounced", "send"))).toEqual(["send if_bounced send"]);
});

test("an agent may have several next routes, and the engine one", () => {
  let data: WorkflowData = {};
  for (const kind of ["chat", "wait", "chat"])
    data = edits.addStage(data, edits.freeId(data, kind), kind, { x: 0.4, y: -0.4 });
  expect(data).toMatchObject({
    entry: "chat",
    stages: [{ position: { x: 0, y: 0 } }, { id: "wait" }, { id: "chat2" }],
  });
  for (const from of ["chat", "wait"]) for (const to of ["chat", "chat2"]) data = edits.connect(data, from, "next", to);
  expect(drawn(data)).toEqual(["chat next chat", "chat next chat2", "wait next chat2"]);
  expect(edits.connect(data, "chat", "next", "chat2")).toBe(data);
});

test("a workflow of the wrong shape is drawn as far as it goes, and keeps what is wrong", () => {
  const odd = { stages: [7, { goal: "x" }, { id: "a", kind: "later", next: 3 }, { id: "a" }] } as WorkflowData;
  expect([...stagesOf(odd).keys()]).toEqual(["a"]);
  expect(routes(odd)).toEqual([]);
  expect(kindOf({ kind: "constructor" }).doer).toBe("engine");
  expect(edits.moveStage(odd, "a", { x: 1, y: 2 })).toEqual(withValue(odd, ["stages", 2, "position"], { x: 1, y: 2 }));
  expect(withValue(odd, ["budget", "steps"], undefined)).toBe(odd);
});

test("a review prompt is a gate unless the review is turned off", () => {
  expect(gatesOf({ review_prompt: "Why?", checks: [], output: { n: {} } })).toEqual(["output", "review"]);
  expect(gatesOf({ review_prompt: "Why?", review: false })).toEqual([]);
});

test("the layout runs downwards, and a position moves no other stage", () => {
  const stages: Stage[] = [
    { id: "constructor", next: [{ to: "left" }, { to: "right" }] },
    { id: "left", next: [{ to: "constructor", gate: false }] },
    { id: "right" },
  ];
  const placesOf = (all: Stage[]) => layOut(all, all.flatMap(routesOf)).places;
  const places = placesOf(stages);
  expect(places.get("left")!.y).toBeGreaterThan(places.get("constructor")!.y);
  expect(neighbour(places, "left", { x: 0, y: -1 })).toBe("constructor");
  expect(neighbour(places, "constructor", { x: 0, y: -1 })).toBeNull();
  expect(placesOf(withValue(stages, [1, "position"], { x: 900, y: 900 }))).toEqual(places);
});

test("the longest chain that a file may hold is laid out", () => {
  const chain = Array.from({ length: 1000 }, (_, at) => ({
    id: `s${at}`,
    next: at < 999 ? [{ to: `s${at + 1}` }] : [],
  }));
  expect(layOut(chain, chain.flatMap(routesOf)).places.size).toBe(1000);
});

test("a switch's cases are laid out left of its default, as its ports are", () => {
  const stages: Stage[] = [
    { id: "pick", kind: "switch", cases: [{ if: "a", to: "long" }], default: "short" },
    { id: "short" },
    { id: "long", next: [{ to: "last" }] },
    { id: "last" },
  ];
  const { places } = layOut(stages, stages.flatMap(routesOf));
  expect(places.get("long")!.x).toBeLessThan(places.get("short")!.x);
});

test.each([
  ["down", { x: 0, y: 0 }, { x: 0, y: 320 }],
  ["up and across", { x: -300, y: 320 }, { x: 300, y: 0 }],
  ["along a row", { x: -300, y: 160 }, { x: 300, y: 160 }],
])("a route %s goes round a stage in its way", (_, from, to) => {
  const stage = { x: 0, y: 160 };
  const hits = (others: (typeof stage)[]) => enters(curveOf(from, 0.25, to, [], others).line, stage, WIDTH, HEIGHT);
  expect([hits([]), hits([stage])]).toEqual([true, false]);
});

test("references follow a renamed input, field or agent", () => {
  const flow = (input: string, field: string, agent: string): WorkflowData => ({
    stages: [
      { id: "ask", kind: "human" },
      {
        id: "use",
        agent,
        if: `input${input} > steps.ask.output${field}.n or 'input.a' or vars.a or steps.use.output.a`,
      },
    ],
  });
  const before = flow(".a", ".a", "a");
  expect(edits.followName(before, ["inputs"], "a", "b c")).toEqual(flow("['b c']", ".a", "a"));
  expect(edits.followName(before, ["stages", 0, "form"], "a", "b")).toEqual(flow(".a", ".b", "a"));
  expect(edits.followName(before, ["agents"], "a", "b")).toEqual(flow(".a", ".a", "b"));
  expect(edits.followName(before, ["stages", 1, "with"], "a", "b")).toBe(before);
  expect(edits.fieldsRead(flow(".a", "['x y']", "a"), "ask")).toEqual(["x y"]);
});

test("a renamed label takes its conditions, its fallback and its route along", () => {
  const flow = (label: string) => ({
    agents: { sorter: { labels: {}, default_label: label } },
    stages: [
      { id: "sort", agent: "sorter", next: [{ to: label }, { to: "pick" }], override: { default_label: label } },
      { id: "own", agent: "sorter", override: { labels: { bug: "" }, default_label: "bug" } },
      { id: label },
      {
        id: "pick",
        kind: "switch",
        cases: [
          `steps.sort.output.label == '${label}' and input.kind == 'bug'`,
          `input.kind == 'bug' or "${label}" != steps['sort'].output.label`,
          `steps.sort.output.label | default('${label}') not in ['bugs', '${label}'] or 'bug' in input.task`,
          "steps.own.output.label == 'bug' or steps.sort.output.reason == 'bug'",
        ].map((text) => ({ if: text, to: label })),
      },
    ],
  });
  expect(edits.followName(flow("bug"), ["agents", "sorter", "labels"], "bug", "fault")).toEqual(flow("fault"));
});

test.each([
  [
    "Put text in quotes: `'a'`. In the file, the whole value then needs double quotes: `\"'a'\"`.",
    "Put text in quotes: `'a'`.",
  ],
  ["It holds several globs. Write them as a list: [a, b].", "It holds several globs. Give each a row of its own."],
  ["Write `template: router`, or remove it.", "Have “Template” set to “Router”, or remove it."],
  ["Add `idempotent: true` if that is safe.", "Have “Safe to run twice” on if that is safe."],
  ["Lead to a stage with `next: []`.", "Lead to a stage that has no routes."],
])("advice for YAML is reworded for a form: %s", (message, worded) => {
  expect(inFormWords({ message }, {}).message).toBe(worded);
});

test("a kind of two words has its own labels in a problem", () => {
  const problem = { message: "`agent` is empty.", path: ["stages", 0, "agent"] };
  expect(inFormWords(problem, { stages: [{ id: "a", kind: "report_qa" }] }).message).toBe(
    "“Reviewing agent” is empty.",
  );
});

test("a problem names keys by their labels, and leaves ids alone", () => {
  const data = { stages: [{ id: "default", kind: "switch" }] };
  const say = (message: string, ...path: (string | number)[]) =>
    inFormWords({ message, path: ["stages", 0, ...path] }, data).message;
  expect(say("Stage `default`: `default` is missing.", "default")).toBe(
    "Stage `default`: “Otherwise go to” is missing.",
  );
  expect(say("`cases[1].to` leads to `goal`. Remove `next`.", "cases", 1, "to")).toBe(
    "“Cases 2 › Go to” leads to `goal`. Remove “Routes”.",
  );
});

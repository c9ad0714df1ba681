import { describe, expect, test } from "vitest";
import { applies, blank, fieldsOf, isMinor } from "../src/forms/fields";
import { wordsFor } from "../src/forms/labels";
import { asJson, asNumber, asText, standsFor } from "../src/forms/notation";
import { following, mapOf, type Row, settled } from "../src/forms/rows";
import type { WorkflowSchema } from "../src/forms/schema";
import { narrowed, type Values } from "../src/forms/values";
import { KINDS } from "./kinds";

const text = { type: "string" };
const schema: WorkflowSchema = {
  kinds: { mail: KINDS.mail },
  tools: [],
  $defs: {
    JsonValue: {},
    Route: { properties: { to: text, gate: { type: "boolean", default: true } }, required: ["to"] },
    AgentSpec: { properties: { labels: { type: "object", additionalProperties: text }, default_label: text } },
    MailStage: {
      required: ["reply_address"],
      properties: {
        next: { type: "array", items: { $ref: "#/$defs/Route" } },
        tools: { anyOf: [{ type: "array", items: text }, { type: "null" }] },
        review: { type: "boolean", default: false },
        reply_address: { ...text, description: "Where answers go" },
        unless: { ...text, description: "An expression" },
        copies: { anyOf: [{ ...text, enum: ["all"] }, { type: "integer" }] },
        weight: { anyOf: [{ type: "integer" }, { type: "number" }, { type: "null" }] },
        headers: { type: "object", additionalProperties: { $ref: "#/$defs/JsonValue" } },
      },
    },
  },
};
const field = (key: string, values: Values = {}, model = "MailStage") =>
  fieldsOf(schema, model, values).find((it) => it.key === key)!;

describe("a kind of stage that the client has never seen", () => {
  test("gets a widget for each key, with the lesser ones last", () => {
    expect(fieldsOf(schema, "MailStage", {}).map((it) => [it.key, it.shape, isMinor(it)])).toEqual([
      ["review", { widget: "boolean" }, false],
      ["reply_address", { widget: "text" }, false],
      ["unless", { widget: "expression" }, false],
      ["copies", { widget: "choice", options: ["all"], orNumber: true }, false],
      ["weight", { widget: "number" }, false],
      ["headers", { widget: "map", item: { widget: "json" } }, false],
      ["next", { widget: "list", item: { widget: "object", model: "Route" }, allIfAbsent: false }, false],
      ["tools", { widget: "list", item: { widget: "text" }, allIfAbsent: true }, true],
    ]);
  });

  test("is worded by its keys and descriptions", () => {
    expect(wordsFor(field("reply_address"))).toEqual({ label: "Reply address", hint: "Where answers go" });
  });
});

test("a field depends on the values beside it", () => {
  expect([field("review").fallback, field("review", { review_prompt: "Is it?" }).fallback]).toEqual([false, true]);
  const fallbackLabel = field("default_label", { labels: { a: "" } }, "AgentSpec");
  expect(fallbackLabel.shape).toEqual({ widget: "choice", options: ["a"] });
  expect([applies(fallbackLabel, {}), applies(fallbackLabel, { template: "router" })]).toEqual([false, true]);
  expect(blank(schema, { widget: "object", model: "Route" })).toEqual({ to: "" });
});

test("half-typed text is never lost", () => {
  expect(["", "-", "1.", "1e", "1e3", "0x1", "1e999"].map(asNumber.read)).toEqual([
    undefined,
    "-",
    1,
    "1e",
    1000,
    "0x1",
    "1e999",
  ]);
  expect(standsFor(asNumber, "1.0", 1) && standsFor(asText, "Two words \n", "Two words")).toBe(true);
  expect(standsFor(asNumber, "1.0", 2) || standsFor(asJson, "1", "1")).toBe(false);
  for (const value of ["12", 12, "plain", '{"a":', { a: [null] }, "", "true", false, null, "[1e999]"]) {
    expect(asJson.read(asJson.write(value))).toEqual(value);
  }
});

test("a map's row keeps its place and value while its name is empty or taken", () => {
  const type = (rows: Row[], index: number, typed: string) => {
    const next = settled(rows.with(index, { ...rows[index]!, typed }));
    return following(next, mapOf(next));
  };
  const start = following([], { a: "first", b: "second" });
  expect(mapOf(type(start, 1, ""))).toEqual({ a: "first", b: "second" });
  const unfinished = settled(start.with(1, { ...start[1]!, typed: "c", unfinished: true }));
  expect(mapOf(unfinished)).toEqual({ a: "first", b: "second" });
  const clashing = type(start, 1, "a");
  expect(mapOf(clashing)).toEqual({ a: "first", b: "second" });
  expect(mapOf(type(clashing, 0, "c"))).toEqual({ c: "first", a: "second" });
  expect(type(start, 1, "1").map((row) => row.id)).toEqual(start.map((row) => row.id));
  expect(Object.keys(mapOf(type(start, 1, "__proto__")))).toEqual(["a", "__proto__"]);
});

test("a change is made at the deepest path that holds it", () => {
  const before = { "x-note": 1, next: [{ to: "a", when: "now" }] };
  expect(narrowed([], before, { ...before, next: [{ to: "a" }] })).toEqual([["next", 0, "when"], undefined]);
  expect(narrowed([], before, { ...before, next: [] })).toEqual([["next"], []]);
  expect(narrowed(["with"], { a: "1" }, { b: "1" })).toEqual([["with"], { b: "1" }]);
});

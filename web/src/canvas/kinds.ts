/** What the server's schema says of each kind of stage. The client has no list of kinds of its own. */

import { shallowRef } from "vue";
import { isRecord, listOf, textOf } from "./data";
import { brief } from "./expressions";
import type { StageData } from "./types";

export type Gate = "output" | "protect" | "checks" | "tests" | "review" | "approve";

/** A key whose value names stages to go to. */
export interface RouteKey {
  key: string;
  label: string;
  /** What stands before the id. A value without it leads nowhere. */
  prefix: string;
  listed: boolean;
  /** If its items are objects with a `to`: their key that says when they are taken. */
  condition: string | null;
  /** Whether a new route can be drawn for it. */
  offered: boolean;
}

export interface Kind {
  /** Its name in the schema's `$defs`. */
  model: string;
  label: string;
  hint: string;
  /** A path in a square of 24. */
  icon: string;
  doer: "chat" | "agent" | "reviewer" | "person" | "engine";
  /** The keys of a new stage. */
  start: StageData | null;
  /** The first of these keys that has a value sums the stage up. */
  gist: string[];
  /** An agent picks its route, and leaves through the gate. */
  gated: boolean;
  routes: RouteKey[];
  /** The other keys that name stages. */
  references: string[];
  /** The paths to its expressions. `*` stands for each entry of a list or a map. */
  expressions: string[][];
}

/** Empty until `loadSchema` has had its answer. */
export const kinds = shallowRef<Record<string, Kind>>({});

/** For a stage whose `kind` is mistyped: what stages of every kind have. */
const UNKNOWN: Kind = {
  model: "",
  label: "",
  hint: "",
  icon: "M5 5h14v14H5z",
  doer: "engine",
  start: null,
  gist: [],
  gated: false,
  routes: [{ key: "next", label: "next", prefix: "", listed: true, condition: "when", offered: true }],
  references: [],
  expressions: [["if"], ["with", "*"]],
};

export const kindName = (stage: StageData): string => textOf(stage.kind) || "chat";

export const kindOf = (stage: StageData): Kind =>
  Object.hasOwn(kinds.value, kindName(stage)) ? kinds.value[kindName(stage)]! : UNKNOWN;

const filled = (value: unknown): boolean => Boolean(value && (typeof value !== "object" || Object.keys(value).length));

/** In the order in which they apply. */
export function gatesOf(stage: StageData): Gate[] {
  const fields: StageData = { ...stage, tests: Boolean(stage.tests), review: stage.review ?? stage.review_prompt };
  const gates: Gate[] = ["output", "protect", "checks", "tests", "review", "approve"];
  return kindOf(stage).gated ? gates.filter((gate) => filled(fields[gate])) : [];
}

export function gistOf(stage: StageData): string {
  const key = kindOf(stage).gist.find((it) => filled(stage[it]));
  if (!key) return "";
  const value = stage[key];
  if (key === "cases")
    return listOf(value)
      .map((it) => brief(isRecord(it) ? textOf(it.if) : ""))
      .join(" · ");
  if (Array.isArray(value)) return value.map(textOf).join(", ");
  if (key === "spec") return isRecord(value) ? [value.sections ?? value.audience].flat().map(textOf).join(" · ") : "";
  const text = isRecord(value) ? Object.keys(value).join(", ") : String(value).slice(0, 300);
  return typeof value === "number" || ["join", "until", "for_each", "status"].includes(key) ? `${key}: ${text}` : text;
}

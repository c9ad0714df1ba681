/** How each kind of stage is drawn and begun. A new kind is a line here, and its words in messages.ts. */

import { isRecord, listOf, textOf } from "./data";
import { brief } from "./expressions";
import type { Role } from "./routes";
import type { StageData } from "./types";

type Doer = "chat" | "agent" | "reviewer" | "person" | "engine";
export type Gate = "output" | "protect" | "checks" | "review" | "approve";

export interface Kind {
  doer: Doer;
  /** The routes that can be drawn from it. */
  ports: Role[];
  /** A field that must be filled in starts empty, so that it shows as a problem until it is. */
  start: StageData;
  /** The first of these fields that has a value sums the stage up. */
  gist: string[];
  /** A path in a square of 24. */
  icon: string;
}

const ON: Role[] = ["next", "error"];
const JUDGED: Role[] = ["next", "reject", "error"];

// prettier-ignore
export const KINDS: Record<string, Kind> = {
  chat: { doer: "chat", ports: ["next", "back"], start: { goal: "" }, gist: ["goal"], icon: "M4 5h16v11H10l-4 4v-4H4z" },
  agent: { doer: "agent", ports: ["next", "back", "error"], start: { goal: "" }, gist: ["goal"], icon: "M5 9h14v10H5zM12 9V5M9.5 13v2M14.5 13v2" },
  review: { doer: "reviewer", ports: JUDGED, start: {}, gist: ["review_prompt"], icon: "M4 10a6 6 0 1 0 12 0a6 6 0 1 0-12 0M15 15l5 5" },
  human: { doer: "person", ports: JUDGED, start: {}, gist: ["prompt"], icon: "M8 8a4 4 0 1 0 8 0a4 4 0 1 0-8 0M5 20c1-7 13-7 14 0" },
  command: { doer: "engine", ports: ON, start: { run: "" }, gist: ["run"], icon: "M5 7l5 5-5 5M12 18h7" },
  tool: { doer: "engine", ports: ON, start: { tool: "" }, gist: ["tool"], icon: "M9 3v5M15 3v5M6 8h12v4a6 6 0 0 1-12 0zM12 18v3" },
  switch: { doer: "engine", ports: ["case", "default", "error"], start: {}, gist: ["cases"], icon: "M12 3l9 9-9 9-9-9z" },
  parallel: { doer: "engine", ports: ["branch", ...ON], start: { join: "all" }, gist: ["join"], icon: "M12 3v17M5 20V9h14v11" },
  loop: { doer: "engine", ports: ["body", ...ON], start: {}, gist: ["for_each", "until"], icon: "M19 9a7.5 7.5 0 1 0 0 6M20 4v5h-5" },
  set: { doer: "engine", ports: ON, start: { vars: {} }, gist: ["vars"], icon: "M5 9h14M5 15h14" },
  wait: { doer: "engine", ports: ON, start: { seconds: 60 }, gist: ["until", "seconds"], icon: "M4 12a8 8 0 1 0 16 0a8 8 0 1 0-16 0M12 8v4l3 2" },
  workflow: { doer: "engine", ports: ON, start: { workflow: "" }, gist: ["workflow"], icon: "M4 4h7v6H4zM13 14h7v6h-7zM7.5 10v7H13" },
  evidence: { doer: "engine", ports: ON, start: { from: [] }, gist: ["from"], icon: "M4 7l2 2 3-4M4 16l2 2 3-4M13 7h7M13 16h7" },
  report: { doer: "agent", ports: ON, start: {}, gist: ["spec"], icon: "M6 3h8l4 4v14H6zM9 12h6M9 16h6" },
  report_qa: { doer: "reviewer", ports: JUDGED, start: {}, gist: ["review_prompt"], icon: "M6 3h8l4 4v14H6zM9 14l2 2 4-5" },
  end: { doer: "engine", ports: [], start: {}, gist: ["status", "with"], icon: "M6 21V4h12l-3 4.5 3 4.5H6" },
};

const UNKNOWN: Kind = { doer: "engine", ports: ON, start: {}, gist: [], icon: "M5 5h14v14H5z" };

export const kindName = (stage: StageData): string => textOf(stage.kind) || "chat";

export const kindOf = (stage: StageData): Kind =>
  Object.hasOwn(KINDS, kindName(stage)) ? KINDS[kindName(stage)]! : UNKNOWN;

/** Where a route leaves the stage's foot, as a share of its width. */
export function portOf(stage: StageData | undefined, role: Role): number {
  const { ports } = kindOf(stage ?? {});
  return ports.includes(role) ? (ports.indexOf(role) + 0.5) / ports.length : 0.5;
}

/** An agent picks its route, and leaves through the gate. */
export const chooses = (stage: StageData): boolean => kindOf(stage).ports.includes("back");

const filled = (value: unknown): boolean => Boolean(value && (typeof value !== "object" || Object.keys(value).length));

/** In the order in which they apply. */
export function gatesOf(stage: StageData): Gate[] {
  const fields: StageData = { ...stage, review: stage.review ?? stage.review_prompt };
  const gates: Gate[] = ["output", "protect", "checks", "review", "approve"];
  return chooses(stage) ? gates.filter((gate) => filled(fields[gate])) : [];
}

export function gistOf(stage: StageData): string {
  const key = kindOf(stage).gist.find((it) => filled(stage[it]));
  if (!key) return "";
  const value = stage[key];
  if (key === "cases")
    return listOf(value)
      .map((it) => brief(isRecord(it) ? textOf(it.if) : ""))
      .join(" · ");
  if (key === "from") return [value].flat().map(textOf).join(", ");
  if (key === "spec") return isRecord(value) ? [value.sections ?? value.audience].flat().map(textOf).join(" · ") : "";
  const text = isRecord(value) ? Object.keys(value).join(", ") : String(value).slice(0, 300);
  return ["join", "seconds", "until", "for_each", "status"].includes(key) ? `${key}: ${text}` : text;
}

/** Every way in which one stage leads to another, and where the file keeps it. */

import { isRecord, listOf, type Stage, textOf, withEach, withValue } from "./data";
import type { Path, StageData } from "./types";

/** `back` is a `next` route with `gate: false`. */
export type Role = "next" | "back" | "case" | "default" | "branch" | "body" | "reject" | "error";

export interface Route {
  id: string;
  from: string;
  to: string;
  role: Role;
  /** Its place in its list, or 0. */
  index: number;
  /** Its `when` or its `if`. */
  condition: string;
}

const KEYS: Record<Role, string> = {
  next: "next",
  back: "next",
  case: "cases",
  default: "default",
  branch: "branches",
  body: "body",
  reject: "reject_to",
  error: "on_error",
};
const LISTED: Role[] = ["next", "back", "case", "branch"];
const GOTO = "goto:";

export const goesBack = (role: Role): boolean => role === "back" || role === "reject";

export function routesOf(stage: Stage): Route[] {
  const routes: Route[] = [];
  const add = (role: Role, index: number, to: unknown, condition?: unknown) => {
    const id = `${KEYS[role]}.${index}.${stage.id}`;
    if (textOf(to)) routes.push({ id, from: stage.id, to: textOf(to), role, index, condition: textOf(condition) });
  };
  for (const [index, it] of listOf(stage.next).entries()) {
    if (isRecord(it)) add(it.gate === false ? "back" : "next", index, it.to, it.when);
  }
  for (const [index, it] of listOf(stage.cases).entries()) if (isRecord(it)) add("case", index, it.to, it.if);
  for (const [index, it] of listOf(stage.branches).entries()) add("branch", index, it);
  for (const role of ["default", "body", "reject"] as const) add(role, 0, stage[KEYS[role]]);
  if (textOf(stage.on_error).startsWith(GOTO)) add("error", 0, textOf(stage.on_error).slice(GOTO.length).trim());
  return routes;
}

/** Keeps the route's condition, and its place among the others. */
export function withTarget<Some extends StageData>(stage: Some, role: Role, index: number, to: string): Some {
  const path: Path = [KEYS[role]];
  if (LISTED.includes(role)) path.push(index, ...(role === "branch" ? [] : ["to"]));
  return withValue(stage, path, role === "error" ? GOTO + to : to);
}

export function withoutRoute<Some extends StageData>(stage: Some, { role, index }: Route): Some {
  const key = KEYS[role];
  const others = LISTED.includes(role) && listOf(stage[key]).length > 1;
  return others
    ? withEach(stage, key, (it, at) => (at === index ? undefined : it))
    : withValue(stage, [key], undefined);
}

/** A stage that can't choose has one `next` at most, so a new one takes its place. */
export function withRoute(stage: Stage, role: Role, to: string, chooses: boolean): Stage {
  const routes = routesOf(stage).filter((it) => KEYS[it.role] === KEYS[role]);
  const twin = role !== "case" && routes.find((it) => it.to === to);
  if (twin && twin.role === role) return stage;
  if (twin) return withValue(stage, ["next", twin.index, "gate"], role === "back" ? false : undefined);
  if (!LISTED.includes(role) || (role === "next" && !chooses)) return withTarget(stage, role, 0, to);
  const item =
    role === "branch" ? to : role === "case" ? { if: "", to } : role === "back" ? { to, gate: false } : { to };
  return { ...stage, [KEYS[role]]: [...listOf(stage[KEYS[role]]), item] };
}

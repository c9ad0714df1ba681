/** Every way in which one stage leads to another, and where the file keeps it. */

import { isRecord, listOf, type Stage, textOf, withEach, withValue } from "./data";
import { kindOf, type RouteKey } from "./kinds";
import type { Path, StageData } from "./types";

/** A key's name in `ROLES`, or else the key itself. `back` is a `next` route with `gate: false`. */
export type Role = string;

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

const ROLES = new Map(Object.entries({ cases: "case", branches: "branch", reject_to: "reject", on_error: "error" }));

const roleOf = ({ key }: RouteKey): Role => ROLES.get(key) ?? key;

export const keyOf = (stage: StageData, role: Role): RouteKey | undefined =>
  kindOf(stage).routes.find((it) => roleOf(it) === (role === "back" ? "next" : role));

export const goesBack = (role: Role): boolean => role === "back" || role === "reject";

/** The routes that can be drawn from it, from left to right. */
export function portsOf(stage: StageData = {}): Role[] {
  const { routes, gated } = kindOf(stage);
  return routes
    .filter((it) => it.offered)
    .flatMap((it) => (gated && it.key === "next" ? ["next", "back"] : roleOf(it)));
}

/** Where a route leaves the stage's foot, as a share of its width. */
export function portOf(stage: StageData | undefined, role: Role): number {
  const ports = portsOf(stage);
  return ports.includes(role) ? (ports.indexOf(role) + 0.5) / ports.length : 0.5;
}

/** Those under `next` come first. */
export function routesOf(stage: Stage): Route[] {
  const keys = kindOf(stage).routes.toSorted((a, b) => Number(b.key === "next") - Number(a.key === "next"));
  return keys.flatMap((way) =>
    (way.listed ? listOf(stage[way.key]) : [stage[way.key]]).flatMap((item, index) => {
      const part = isRecord(item) ? item : {};
      const written = textOf(way.condition ? part.to : item);
      const to = !way.prefix ? written : written.startsWith(way.prefix) ? written.slice(way.prefix.length).trim() : "";
      const role = way.key === "next" && part.gate === false ? "back" : roleOf(way);
      const condition = textOf(part[way.condition ?? ""]);
      return to ? { id: `${way.key}.${index}.${stage.id}`, from: stage.id, to, role, index, condition } : [];
    }),
  );
}

/** Keeps the route's condition, and its place among the others. */
export function withTarget<Some extends StageData>(stage: Some, role: Role, index: number, to: string): Some {
  const way = keyOf(stage, role);
  if (!way) return stage;
  const path: Path = [way.key, ...(way.listed ? [index] : []), ...(way.condition ? ["to"] : [])];
  return withValue(stage, path, way.prefix + to);
}

export function withoutRoute<Some extends StageData>(stage: Some, { role, index }: Route): Some {
  const way = keyOf(stage, role);
  if (!way) return stage;
  return way.listed && listOf(stage[way.key]).length > 1
    ? withEach(stage, way.key, (it, at) => (at === index ? undefined : it))
    : withValue(stage, [way.key], undefined);
}

/** A stage that can't choose has one `next` at most, so a new one takes its place. */
export function withRoute(stage: Stage, role: Role, to: string): Stage {
  const way = keyOf(stage, role);
  if (!way) return stage;
  const isCase = way.condition === "if";
  const twin = !isCase && routesOf(stage).find((it) => it.to === to && keyOf(stage, it.role) === way);
  if (twin && twin.role === role) return stage;
  if (twin) return withValue(stage, ["next", twin.index, "gate"], role === "back" ? false : undefined);
  if (!way.listed || (role === "next" && !kindOf(stage).gated)) return withTarget(stage, role, 0, to);
  const item = !way.condition ? to : isCase ? { if: "", to } : role === "back" ? { to, gate: false } : { to };
  return { ...stage, [way.key]: [...listOf(stage[way.key]), item] };
}

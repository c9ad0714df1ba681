/** The edits that the canvas makes. Each gives the same object back if it changes nothing. */

import { isRecord, listOf, type Stage, stagesOf, textOf, withEach, withStage, withStages, withValue } from "./data";
import { keysRead, renamedIn, withKeyRenamed } from "./expressions";
import { chooses, KINDS } from "./kinds";
import { type Role, type Route, routesOf, withoutRoute, withRoute, withTarget } from "./routes";
import type { Path, Point, StageData, WorkflowData } from "./types";

export function freeId(data: WorkflowData, kind: string): string {
  const taken = stagesOf(data);
  let id = kind;
  // With no hyphen, so that an expression can say `steps.chat2`.
  for (let number = 2; taken.has(id); number++) id = `${kind}${number}`;
  return id;
}

const rounded = ({ x, y }: Point): Point => ({ x: Math.round(x) || 0, y: Math.round(y) || 0 });

export function addStage(data: WorkflowData, id: string, kind: string, at: Point): WorkflowData {
  const stage = { id, ...(kind === "chat" ? {} : { kind }), ...KINDS[kind]?.start, position: rounded(at) };
  const entry = stagesOf(data).size ? {} : { entry: id };
  return { ...data, ...entry, stages: [...listOf(data.stages), stage] as StageData[] };
}

export function moveStage(data: WorkflowData, id: string, to: Point): WorkflowData {
  const { x, y } = rounded(to);
  return withStage(data, id, (stage) => withValue(withValue(stage, ["position", "x"], x), ["position", "y"], y));
}

export const withoutPositions = (data: WorkflowData): WorkflowData =>
  withStages(data, (stage) => withValue(stage, ["position"], undefined));

export const connect = (data: WorkflowData, from: string, role: Role, to: string): WorkflowData =>
  withStage(data, from, (stage) => withRoute(stage, role, to, chooses(stage)));

export const disconnect = (data: WorkflowData, route: Route): WorkflowData =>
  withStage(data, route.from, (stage) => withoutRoute(stage, route));

export const reconnect = (data: WorkflowData, route: Route, to: string): WorkflowData =>
  withStage(data, route.from, (stage) => withTarget(stage, route.role, route.index, to));

/** Expressions that read it are left, and show as problems: only their author knows what they should say. */
export function removeStage(data: WorkflowData, id: string): WorkflowData {
  const removed = stagesOf(data).get(id);
  if (!removed) return data;
  const rest = withStage(data, id, () => undefined);
  const others = stagesOf(rest);
  if (others.has(id)) return rest;
  const heir = routesOf(removed).find((it) => others.has(it.to))?.to ?? [...others.keys()][0];
  return withStages(data.entry === id ? withValue(rest, ["entry"], heir) : rest, (stage) => {
    const routes = routesOf(stage as Stage).filter((it) => it.to === id);
    return withEach(routes.reduceRight(withoutRoute, stage), "from", (it) => (it === id ? undefined : it));
  });
}

function expressionsOf(stage: StageData): [Path, unknown][] {
  const found = ["if", "until", "for_each", "confirm", "idempotency_key"].map((key): [Path, unknown] => [
    [key],
    stage[key],
  ]);
  for (const key of ["with", "vars"]) {
    const named = stage[key];
    for (const [name, text] of isRecord(named) ? Object.entries(named) : []) found.push([[key, name], text]);
  }
  for (const [index, it] of listOf(stage.cases).entries())
    if (isRecord(it)) found.push([["cases", index, "if"], it.if]);
  return found;
}

export function renameStage(data: WorkflowData, from: string, to: string): WorkflowData {
  const stages = stagesOf(data);
  const isParallel = (id: string) => stages.get(id)?.kind === "parallel";
  const renamed = withStage(data, from, (stage) => withValue(stage, ["id"], to));
  return withStages(data.entry === from ? withValue(renamed, ["entry"], to) : renamed, (stage) => {
    for (const route of routesOf(stage as Stage)) {
      if (route.to === from) stage = withTarget(stage, route.role, route.index, to);
    }
    for (const [path, text] of expressionsOf(stage)) {
      if (typeof text === "string") stage = withValue(stage, path, renamedIn(text, from, to, isParallel));
    }
    if (stage.from === from) return { ...stage, from: to };
    return withEach(stage, "from", (it) => (it === from ? to : it));
  });
}

/** The fields of a stage's output that expressions read. */
export function fieldsRead(data: WorkflowData, id: string): string[] {
  const expressions = [...stagesOf(data).values()].flatMap(expressionsOf);
  const read = expressions.flatMap(([, text]) => keysRead(textOf(text), ["steps", id, "output"]));
  return [...new Set(read)];
}

/** After an input, an agent, or a field of a stage's form or output was renamed in the map at `map`. */
export function followName(data: WorkflowData, map: Path, from: string, to: string): WorkflowData {
  const place = map.join(".");
  if (place === "agents") return withStages(data, (it) => (it.agent === from ? withValue(it, ["agent"], to) : it));
  const owner = /^stages\.\d+\.(form|output)$/.test(place) && listOf(data.stages)[Number(map[1])];
  const holder = isRecord(owner) ? ["steps", textOf(owner.id), "output"] : place === "inputs" && ["input"];
  if (!holder) return data;
  return withStages(data, (stage) => {
    for (const [path, text] of expressionsOf(stage)) {
      if (typeof text === "string") stage = withValue(stage, path, withKeyRenamed(text, holder, from, to));
    }
    return stage;
  });
}

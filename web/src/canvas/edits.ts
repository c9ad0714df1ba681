/** The edits that the canvas makes. Each gives the same object back if it changes nothing. */

import {
  isRecord,
  listOf,
  type Stage,
  stagesOf,
  textOf,
  valueAt,
  withEach,
  withStage,
  withStages,
  withValue,
} from "./data";
import { keysRead, renamedIn, withChoiceRenamed, withKeyRenamed } from "./expressions";
import { kindOf } from "./kinds";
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
  const stage = { id, ...(kind === "chat" ? {} : { kind }), ...kindOf({ kind }).start, position: rounded(at) };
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
  withStage(data, from, (stage) => withRoute(stage, role, to));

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
    return withReferences(routes.reduceRight(withoutRoute, stage), id, undefined);
  });
}

/** Changes the keys that name a stage and are no routes. `undefined` drops the name. */
const withReferences = (stage: StageData, from: string, to: string | undefined): StageData =>
  kindOf(stage).references.reduce(
    (it, key) => (it[key] === from ? withValue(it, [key], to) : withEach(it, key, (id) => (id === from ? to : id))),
    stage,
  );

/** Each value that `pattern` leads to, with its path. */
function follow(value: unknown, [step, ...pattern]: string[], path: Path = []): [Path, unknown][] {
  if (step === undefined) return [[path, value]];
  const keys = step !== "*" ? [step] : isRecord(value) ? Object.keys(value) : [...listOf(value).keys()];
  return keys.flatMap((key) => follow(valueAt(value, [key]), pattern, [...path, key]));
}

const expressionsOf = (stage: StageData) => kindOf(stage).expressions.flatMap((pattern) => follow(stage, pattern));

const withExpressions = (data: WorkflowData, change: (text: string) => string): WorkflowData =>
  withStages(data, (stage) =>
    expressionsOf(stage).reduce(
      (it, [path, text]) => (typeof text === "string" ? withValue(it, path, change(text)) : it),
      stage,
    ),
  );

export function renameStage(data: WorkflowData, from: string, to: string): WorkflowData {
  const stages = stagesOf(data);
  const isParallel = (id: string) => stages.get(id)?.kind === "parallel";
  const followed = withExpressions(data, (text) => renamedIn(text, from, to, isParallel));
  const renamed = withStage(followed, from, (stage) => withValue(stage, ["id"], to));
  return withStages(data.entry === from ? withValue(renamed, ["entry"], to) : renamed, (stage) => {
    for (const route of routesOf(stage as Stage)) {
      if (route.to === from) stage = withTarget(stage, route.role, route.index, to);
    }
    return withReferences(stage, from, to);
  });
}

/** The fields of a stage's output that expressions read. */
export function fieldsRead(data: WorkflowData, id: string): string[] {
  const expressions = [...stagesOf(data).values()].flatMap(expressionsOf);
  const read = expressions.flatMap(([, text]) => keysRead(textOf(text), ["steps", id, "output"]));
  return [...new Set(read)];
}

/** After an entry was renamed in the map at `map`: an input, an agent, a label, or a field that a stage gives. */
export function followName(data: WorkflowData, map: Path, from: string, to: string): WorkflowData {
  const renameKey = (all: WorkflowData, holder: string[]) =>
    withExpressions(all, (text) => withKeyRenamed(text, holder, from, to));
  const key = String(map.at(-1));
  if (map.length === 1 && key === "inputs") return renameKey(data, ["input"]);
  if (map.length === 1 && key === "agents") {
    return renameKey(
      withStages(data, (it) => (it.agent === from ? withValue(it, ["agent"], to) : it)),
      ["agents"],
    );
  }
  const stages = stagesServedBy(data, map);
  if (key === "labels")
    return stages.reduce((all, id) => followLabel(all, id, from, to), withFallback(data, map.slice(0, -1), from, to));
  const isField = ["form", "output", "editable", "schema"].includes(key);
  return isField ? stages.reduce((all, id) => renameKey(all, ["steps", id, "output"]), data) : data;
}

/** The stage that holds the map, or those that get it from one of the workflow's agents. */
function stagesServedBy(data: WorkflowData, [top, owner, ...rest]: Path): string[] {
  const serves = (stage: Stage) =>
    top === "stages"
      ? stage === listOf(data.stages)[Number(owner)] && rest.length === (rest[0] === "override" ? 2 : 1)
      : top === "agents" && rest.length === 1 && stage.agent === owner && !valueAt(stage, ["override", ...rest]);
  return [...stagesOf(data).values()].filter(serves).map((stage) => stage.id);
}

/** A label chooses the route to the stage of the same name, so that stage is renamed with it. */
function followLabel(data: WorkflowData, id: string, from: string, to: string): WorkflowData {
  const label = ["steps", id, "output", "label"];
  const overridden = withStage(data, id, (stage) => withFallback(stage, ["override"], from, to));
  const followed = withExpressions(overridden, (text) => withChoiceRenamed(text, label, from, to));
  const stages = stagesOf(data);
  const exits = listOf(stages.get(id)?.next).map((route) => valueAt(route, ["to"]));
  return exits.length > 1 && exits.includes(from) && !stages.has(to) ? renameStage(followed, from, to) : followed;
}

/** The agent at this path keeps its fallback through a label's renaming. */
export function withFallback<Holder>(holder: Holder, agent: Path, from: string, to: string): Holder {
  const path = [...agent, "default_label"];
  return valueAt(holder, path) === from ? withValue(holder, path, to) : holder;
}

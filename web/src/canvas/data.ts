/** Reading and replacing parts of a workflow. What an edit does not touch keeps its identity. */

import type { Path, Point, StageData, WorkflowData } from "./types";

export type Stage = StageData & { id: string };

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

export const textOf = (value: unknown): string => (typeof value === "string" ? value : "");

/** Those that can be drawn: each has an id, and is the first to have it. */
export function stagesOf(data: WorkflowData): Map<string, Stage> {
  const stages = new Map<string, Stage>();
  for (const stage of listOf(data.stages)) {
    if (isRecord(stage) && textOf(stage.id) && !stages.has(textOf(stage.id))) {
      stages.set(textOf(stage.id), stage as Stage);
    }
  }
  return stages;
}

/** The old id and the new one, if one stage has taken the place of another. */
export function renamingOf(before: Map<string, Stage>, now: Map<string, Stage>): [string, string] | undefined {
  const ids = [...now.keys()];
  const changed = [...before.keys()].flatMap((id, index): [string, string][] =>
    id === ids[index] ? [] : [[id, ids[index]!]],
  );
  return before.size === now.size && changed.length === 1 ? changed[0] : undefined;
}

export function positionOf({ position }: StageData): Point | null {
  const { x, y } = isRecord(position) ? position : ({} as Partial<Point>);
  return typeof x === "number" && typeof y === "number" ? { x, y } : null;
}

export const valueAt = (holder: unknown, path: Path): unknown =>
  path.reduce(
    (it, key) => (typeof it === "object" && it && Object.hasOwn(it, key) ? Reflect.get(it, key) : undefined),
    holder,
  );

/** `undefined` deletes a key or an element. Containers on the way are made as needed. */
export function withValue<Holder>(holder: Holder, path: Path, value: unknown): Holder {
  const [key, ...rest] = path;
  if (key === undefined) return value as Holder;
  const container: object = Array.isArray(holder) || isRecord(holder) ? holder : typeof key === "number" ? [] : {};
  const before: unknown = Object.hasOwn(container, key) ? Reflect.get(container, key) : undefined;
  const after = withValue(before, rest, value);
  if (after === before) return holder;
  if (Array.isArray(container)) {
    return container.toSpliced(Number(key), 1, ...(after === undefined ? [] : [after])) as Holder;
  }
  const changed: Record<string, unknown> = { ...container, [key]: after };
  if (after === undefined) delete changed[key];
  return changed as Holder;
}

/** Maps the list under `key`, if it is one. `undefined` drops an element. */
export function withEach<Holder extends Record<string, unknown>>(
  holder: Holder,
  key: string,
  change: (item: unknown, index: number) => unknown,
): Holder {
  const before = listOf(holder[key]);
  const after = before.map(change);
  if (after.every((item, index) => item === before[index])) return holder;
  return { ...holder, [key]: after.filter((item) => item !== undefined) };
}

export const withStages = (data: WorkflowData, change: (stage: StageData) => StageData | undefined): WorkflowData =>
  withEach(data, "stages", (stage) => (isRecord(stage) ? change(stage) : stage));

export function withStage(data: WorkflowData, id: string, change: (stage: Stage) => StageData | undefined) {
  const wanted = stagesOf(data).get(id);
  return withStages(data, (stage) => (stage === wanted ? change(wanted) : stage));
}

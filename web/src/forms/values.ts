import { isRecord } from "../canvas/data";
import type { Path } from "../canvas/types";

export type { Path };
export type Values = Record<string, unknown>;

/** A file may hold anything where a map belongs. */
export const valuesOf = (value: unknown): Values => (isRecord(value) ? value : {});

export const startsWith = (path: Path, start: Path): boolean => start.every((step, index) => step === path[index]);

export const same = (one: unknown, other: unknown): boolean => JSON.stringify(one) === JSON.stringify(other);

/** The deepest path that holds all of a change, so that each field has undo steps of its own. */
export function narrowed(path: Path, before: unknown, after: unknown): [Path, unknown] {
  const lists = Array.isArray(before) && Array.isArray(after) && before.length === after.length;
  if (!lists && !(isRecord(before) && isRecord(after))) return [path, after];
  const [old, now] = [new Map(Object.entries(before as object)), new Map(Object.entries(after as object))];
  const [key, ...others] = [...new Set([...old.keys(), ...now.keys()])].filter((it) => old.get(it) !== now.get(it));
  if (key === undefined || others.length) return [path, after];
  return narrowed([...path, lists ? Number(key) : key], old.get(key), now.get(key));
}

import type { Values } from "./values";

/** A line of a map. While what is `typed` is unfinished, empty or taken, it stays under its last good `key`, if any. */
export interface Row {
  id: number;
  typed: string;
  unfinished?: boolean;
  key: string | null;
  value: unknown;
}

let made = 0;

export const newRow = (key: string | null, value: unknown): Row => ({ id: ++made, typed: key ?? "", key, value });

export const mapOf = (rows: Row[]): Values =>
  Object.fromEntries(rows.flatMap((row) => (row.key === null ? [] : [[row.key, row.value]])));

/** Rows keep their places, although JavaScript moves a key such as "1" to the front of an object. */
export function following(rows: Row[], map: Values): Row[] {
  const kept = rows.flatMap((row) =>
    row.key === null ? [row] : Object.hasOwn(map, row.key) ? [{ ...row, value: map[row.key] }] : [],
  );
  const known = new Set(kept.map((row) => row.key));
  return [...kept, ...Object.entries(map).flatMap(([key, value]) => (known.has(key) ? [] : [newRow(key, value)]))];
}

/** Each row takes its finished name as soon as that is free. `renamed` hears of each, in an order that joins none. */
export function settled(rows: Row[], renamed?: (from: string, to: string) => void): Row[] {
  const taken = new Set(rows.map((row) => row.key));
  const ready = rows.find((row) => !row.unfinished && row.typed.trim() && !taken.has(row.typed.trim()) && isLoose(row));
  if (!ready) return rows;
  const key = ready.typed.trim();
  if (ready.key !== null) renamed?.(ready.key, key);
  return settled(
    rows.map((row) => (row === ready ? { ...row, key } : row)),
    renamed,
  );
}

/** Whether it shows something that the map does not hold. */
export const isLoose = ({ typed, key }: Row): boolean => typed !== key && typed.trim() !== key;

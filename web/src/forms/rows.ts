import type { Values } from "./values";

/** A line of a map. While what is `typed` is empty or taken, the line stays under its last good `key`, if it had one. */
export interface Row {
  id: number;
  typed: string;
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

/** Each row takes the name that was typed for it as soon as that is free. */
export function settled(rows: Row[]): Row[] {
  const taken = new Set(rows.map((row) => row.key));
  const ready = rows.find((row) => row.typed.trim() && !taken.has(row.typed.trim()) && row.typed !== row.key);
  return ready ? settled(rows.map((row) => (row === ready ? { ...row, key: row.typed.trim() } : row))) : rows;
}

import type { Field } from "./fields";
import { keys, options } from "./words";

const entry = <Value>(table: Readonly<Record<string, Value>>, name: string): Value | undefined =>
  Object.hasOwn(table, name) ? table[name] : undefined;

/** A key that has no words of its own is shown by its name and the schema's description. */
export function wordsFor({ model, key, description }: Field): { label: string; hint?: string; example?: string } {
  const plain = key.charAt(0).toUpperCase() + key.slice(1).replaceAll("_", " ");
  const [label = plain, hint, example] = entry(keys, `${model}.${key}`) ?? entry(keys, key) ?? [plain, description];
  return { label, hint, example };
}

export const optionLabel = (key: string, value: string): string => entry(options, `${key}.${value}`) ?? value;

export const labelOf = (model: string, key: string): string | undefined =>
  (entry(keys, `${model}.${key}`) ?? entry(keys, key))?.[0];

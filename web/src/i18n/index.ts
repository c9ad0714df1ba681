import { ref } from "vue";
import { recall } from "../ui/stored";

export type Language = "en" | "zh";

const preferred = recall("language") ?? globalThis.navigator?.language ?? "en";
export const language = ref<Language>(preferred.startsWith("zh") ? "zh" : "en");

/** `t.name` follows the language. A message that takes values is a function. A missing translation is a type error. */
export function messages<Table extends object>(tables: { en: Table; zh: NoInfer<Table> }): Readonly<Table> {
  const t = {} as Table;
  for (const name of Object.keys(tables.en) as (keyof Table)[]) {
    Object.defineProperty(t, name, { enumerable: true, get: () => tables[language.value][name] });
  }
  return t;
}

export const counted = (count: number): string => count.toLocaleString(language.value);
export const percent = (share: number): string => share.toLocaleString(language.value, { style: "percent" });

/** With the date, unless it is today's. */
export function timeOf(moment: number | string): string {
  const date = new Date(moment);
  const now = new Date();
  const today = date.toDateString() === now.toDateString();
  const year = date.getFullYear() === now.getFullYear() ? undefined : "numeric";
  return date.toLocaleString(
    language.value,
    today ? { timeStyle: "medium" } : { year, month: "short", day: "numeric", hour: "numeric", minute: "2-digit" },
  );
}

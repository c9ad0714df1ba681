import type { Schemas } from "../api/types";
import { counted, language } from "../i18n";
import { t } from "./messages";

const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
] as const;

export function lengthOf(seconds: number): string {
  const [unit, size] = UNITS.find(([, size]) => seconds >= size) ?? ["millisecond", 0.001];
  const maximumFractionDigits = size < 1 ? 0 : 1;
  return (Math.max(seconds, 0) / size).toLocaleString(language.value, { style: "unit", unit, maximumFractionDigits });
}

export function spending({ input_tokens, output_tokens, cost }: Schemas["Usage"]): string {
  const tokens = t.tokens(counted(input_tokens + output_tokens));
  return cost === null ? tokens : `${tokens} · $${cost.toFixed(4)}`;
}

export const shortHash = (hash: string): string => hash.slice(0, 8);

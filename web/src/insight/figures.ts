import { language } from "../i18n";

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

export const shortHash = (hash: string): string => hash.slice(0, 8);

import type { Schemas } from "../api/types";
import { counted, language } from "../i18n";
import { lengthOf, shortHash } from "../insight/figures";
import { dollars } from "../status/wording";
import { t } from "./messages";

export type Version = Schemas["VersionMetrics"];
type Ratio = Schemas["Ratio"];

/** `value` sizes a bar, and is null if there was nothing to count. `basis` says what it was worked out from. */
export interface Reading {
  value: number | null;
  text: string;
  basis?: string;
}

const NONE = "–";

function reading(value: number | null, write: (value: number) => string, basis?: string): Reading {
  return value === null ? { value, text: NONE } : { value, text: write(value), basis };
}

/** Rounding never turns a few into none, or most into all. */
function percent(value: number): string {
  if (value > 0 && value < 0.01) return "<1%";
  return value > 0.99 && value < 1 ? ">99%" : value.toLocaleString(language.value, { style: "percent" });
}

export const share = ({ value, part, whole }: Ratio) => reading(value, percent, t.of(counted(part), counted(whole)));
export const time = (seconds: number | null) => reading(seconds, lengthOf);
const times = ({ value, part, whole }: Ratio) =>
  reading(value, (it) => `${it.toFixed(2)}×`, t.retriesIn(counted(part - whole), counted(whole)));

export const FIGURES = {
  completion: (it) => share(it.completion_rate),
  errors: (it) => share(it.stage_error_rate),
  person: (it) => share(it.person_rate),
  resumes: (it) => share(it.resume_success),
  p95: (it) => time(it.p95_stage_seconds),
  tokens: ({ tokens_per_run: tokens }) =>
    reading(tokens.value, (it) => counted(Math.round(it)), t.ended(counted(tokens.whole))),
  cost: ({ cost_per_run: cost }) => reading(cost.value, dollars, t.priced(counted(cost.whole))),
  retries: (it) => times(it.retry_amplification),
  rejections: (it) => reading(it.rejections, counted),
} satisfies Record<string, (of: Schemas["RunMetrics"]) => Reading>;

export type Figure = keyof typeof FIGURES;
export const FIGURE_NAMES = Object.keys(FIGURES) as Figure[];

/** What a full bar stands for: the whole for a share, and otherwise the greatest. */
export const scaleOf = (figure: Figure, readings: Reading[]): number =>
  ["completion", "errors", "person", "resumes"].includes(figure)
    ? 1
    : readings.reduce((most, it) => Math.max(most, it.value ?? 0), 0);

export const labelOf = ({ workflow, version, hash }: Version): string =>
  version ? `${workflow}@${version}` : `${workflow} ${shortHash(hash)}`;

/** The words for a run's state, stages and spending, on every page. Python's are in run/wording.py. */

import type { Schemas, Snapshot } from "../api/types";
import { counted } from "../i18n";
import { t } from "./messages";

export type State = keyof typeof t.states;
type Usage = Schemas["Usage"];

export const TONES: Partial<Record<State, string>> = {
  done: "ok",
  failed: "error",
  overridden: "warn",
  rejected: "warn",
  stopped: "warn",
  waiting: "warn",
};

/** The server decides a visit's outcome. One that is simply done, and by an earlier revision, shows as reused. */
export const labelOf = <Outcome extends State>({ outcome, reused }: { outcome: Outcome; reused?: boolean }) =>
  reused && outcome === "done" ? "reused" : outcome;

/** Only a run that is stopped has a reason that adds anything. */
export const whyStopped = (state: string, reason: Snapshot["reason"]): string =>
  state === "stopped" && reason && reason !== "error" ? t.reasons[reason] : "";

/** The final review and the final checks are no stages of the file, so their names are Handrail's to translate. */
export function stageLabel({ name, workflow }: { name: string; workflow?: string | null }): string {
  const own = name === "final review" ? t.finalReview : name === "final checks" ? t.finalChecks : name;
  return workflow ? `${workflow} › ${own}` : own;
}

export const dollars = (cost: number): string => `$${cost.toFixed(4)}`;

export function spending({ input_tokens, output_tokens, cost }: Usage): string {
  const tokens = t.tokens(counted(input_tokens + output_tokens));
  return cost === null ? tokens : `${tokens} · ${dollars(cost)}`;
}

export const flowOf = (usage: Usage): string =>
  t.flow(counted(usage.input_tokens), counted(usage.cached_tokens), counted(usage.output_tokens));

import type { Snapshot, StageOutline } from "../api/types";
import { ancestorsOf, type Visit } from "../engine/visits";
import { t as status } from "../status/messages";
import { labelOf, type State } from "../status/wording";
import { grouped } from "../ui/grouped";
import { t } from "./messages";

export interface Step extends StageOutline {
  state: State | "current" | "ahead" | "undone";
  /** A stage that the run came back to has several. */
  visits: Snapshot["history"];
  /** A loop's body may have several. */
  active: Snapshot["active"];
  failures: number;
  /** How many branches and loops it lay within, if it has run. */
  depth: number;
}

/** `logged` adds what a snapshot leaves out: the branches that failed or were cancelled, and are over. */
export function stepsOf(run: Snapshot, stages: StageOutline[], logged: Visit[]): Step[] {
  const history = byStage(run.history.filter((visit) => !visit.workflow));
  const active = byStage(run.active.filter((visit) => !visit.workflow));
  const own = byStage(logged.filter((visit) => !ancestorsOf(visit).some(({ kind }) => kind === "workflow")));
  return stages.map((stage) => {
    const seen = own.get(stage.id) ?? [];
    const step = { ...stage, visits: history.get(stage.id) ?? [], active: active.get(stage.id) ?? [] };
    const last = seen.at(-1);
    const failures = seen.filter((visit) => visit.state === "failed").length;
    return { ...step, failures, depth: last ? ancestorsOf(last).length : 0, state: stateOf(run, step, last) };
  });
}

const byStage = <Item extends { stage: string }>(items: Item[]) => grouped(items, ({ stage }) => stage);

function stateOf(run: Snapshot, step: Pick<Step, "id" | "kind" | "visits" | "active">, latest?: Visit): Step["state"] {
  const has = (state: string) => step.active.some((visit) => visit.state === state);
  if (has("running") || has("stopped")) return "current";
  if (has("waiting")) return step.kind === "chat" ? "current" : "waiting";
  if (has("failed")) return "failed";
  if (has("rejected")) return "rejected";
  if (run.skipped.includes(step.id)) return "skipped";
  if (latest?.state === "failed" || latest?.state === "cancelled") return latest.state;
  const last = step.visits.at(-1);
  if (last && run.undone.includes(last.visit)) return "undone";
  if (last) return labelOf({ ...last, reused: step.visits.every((visit) => visit.reused) });
  return run.status === "done" ? "skipped" : "ahead";
}

export const wordFor = (state: Step["state"]): string => ({ ...status.states, ...t.marks })[state];

export const nameOf = (stages: StageOutline[], id: string): string => stages.find((it) => it.id === id)?.name ?? id;

/** Where a report stands at its gate. Only a reviewer gives feedback, and a sign-off may be still to come. */
export const gateLabel = ({ status, feedback }: NonNullable<Snapshot["review"]>): string =>
  t.gate[status === "pass" && feedback === null ? "checked" : status];

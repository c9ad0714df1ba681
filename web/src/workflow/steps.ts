import type { Snapshot, StageOutline } from "../api/types";

export interface Step extends StageOutline {
  state: "current" | "done" | "override" | "skipped" | "ahead";
  /** A stage that the run came back to has several. */
  visits: Snapshot["history"];
}

export function stepsOf(run: Snapshot, stages: StageOutline[]): Step[] {
  return stages.map((stage) => {
    const visits = run.history.filter((visit) => visit.stage === stage.id);
    return { ...stage, visits, state: stateOf(run, stage.id, visits.at(-1)) };
  });
}

function stateOf(run: Snapshot, id: string, last?: Snapshot["history"][number]): Step["state"] {
  if (run.active.some((visit) => visit.stage === id)) return "current";
  if (run.skipped.includes(id)) return "skipped";
  if (last) return last.verdict === "override" ? "override" : "done";
  return run.status === "done" ? "skipped" : "ahead";
}

export const nameOf = (stages: StageOutline[], id: string): string => stages.find((it) => it.id === id)?.name ?? id;

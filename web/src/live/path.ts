import { type MaybeRefOrGetter, onScopeDispose, shallowReactive, toValue, watch } from "vue";
import { exchange, reasonOf } from "../api/client";
import type { Schemas } from "../api/types";
import type { Lit, WorkflowData } from "../canvas/types";
import type { Conversation } from "../chat/conversation";
import { grouped } from "../ui/grouped";
import { backOff, pause } from "../ui/pause";

export type RunPath = Schemas["RunPath"];
export type PathVisit = Schemas["PathVisit"];

/** A fast run commits far more often than anyone can watch. */
const BETWEEN_READS = 250;

/** The path of the conversation's current run, read again whenever its log has grown. */
export function usePath(conversation: MaybeRefOrGetter<Conversation>) {
  const taken = shallowReactive({
    runId: null as string | null,
    path: null as RunPath | null,
    workflow: null as WorkflowData | null,
    problem: "",
  });
  const closing = new AbortController();
  let etag: string | null = null;
  let outdated = false;
  let reading = false;

  async function read(runId: string): Promise<void> {
    const known = runId === taken.runId;
    const answer = await exchange<Schemas["TakenPath"]>("GET", `/runs/${encodeURIComponent(runId)}/path`, {
      query: { workflow: String(!known) },
      etag: known ? etag : null,
      signal: closing.signal,
    });
    etag = answer.etag;
    taken.runId = runId;
    taken.path = answer.body?.path ?? taken.path;
    taken.workflow = (answer.body?.workflow as WorkflowData | null) ?? taken.workflow;
  }

  async function catchUp(): Promise<void> {
    outdated = true;
    if (reading) return;
    reading = true;
    for (let failures = 0; outdated && !closing.signal.aborted;) {
      const runId = toValue(conversation).snapshot?.run_id;
      outdated = false;
      try {
        if (runId) await read(runId);
        taken.problem = "";
        failures = 0;
      } catch (error) {
        taken.problem = reasonOf(error);
        outdated = !toValue(conversation).failure;
        failures++;
      }
      await pause(failures ? backOff(failures) : BETWEEN_READS);
    }
    reading = false;
  }

  watch(() => toValue(conversation).snapshot, catchUp, { immediate: true });
  onScopeDispose(() => closing.abort());
  return taken;
}

/** A stage is lit as reused if this revision has not visited it itself. */
export function litOf({ stages, routes, visits }: RunPath): Lit {
  const lit: Lit["stages"] = { ...stages };
  const own = visits.filter((visit) => !visit.workflow);
  for (const [stage, all] of grouped(own, (visit) => visit.stage)) {
    const known = lit[stage];
    if (known?.status === "done" && all.every((visit) => visit.reused)) lit[stage] = { ...known, status: "reused" };
  }
  return { stages: lit, routes };
}

/** With a `workflow` stage come the visits in the workflow that it calls, since the canvas has no place for those. */
export function visitsOf(visits: PathVisit[], stage: string): PathVisit[] {
  const chosen = new Set<string | null>();
  return visits.filter(
    (visit) => (visit.workflow ? chosen.has(visit.parent) : visit.stage === stage) && chosen.add(visit.id),
  );
}

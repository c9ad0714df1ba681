import { ask } from "../api/client";
import type { Snapshot } from "../api/types";

export type Verb = "deactivate" | "resume" | "restart" | "pass";

/** It names the run and the visit that are shown, so the server refuses it if the run has moved on. */
export function steer(verb: Verb, shown: Snapshot, route?: string): Promise<Snapshot> {
  const { conversation_id, run_id, status, stage } = shown;
  // The engine may go through visits faster than a click travels, and such a run must still be stoppable.
  const anywhere = verb === "deactivate" && status === "running" && stage?.kind !== "chat";
  const body = { conversation_id, run_id, visit: anywhere ? undefined : stage?.visit, route };
  return ask<Snapshot>("POST", `/workflow/${verb}`, { body });
}

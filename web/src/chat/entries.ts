/** Which events the transcript shows. */

import type { Call, Event, ToolResult } from "../api/types";

const OF_WORKFLOWS = /^(workflow_.*|request|answer|request_withdrawn)$/;

export function resultsOf(events: Event[]): Map<string, ToolResult> {
  return new Map(events.flatMap((event) => (event.type === "tool_result" ? [[event.data.key, event.data]] : [])));
}

export const isOfWorkflow = (event: Event): boolean => OF_WORKFLOWS.test(event.type);

/** The workflow's own events tell of a report and its verdict. Only one that never reached the gate shows as a call. */
export function isCallShown(call: Call, result?: ToolResult): boolean {
  if (call.name !== "report_workflow_stage") return true;
  return Boolean(result?.error && !/^(refused_by_|gate_)/.test(result.error));
}

export function entriesOf(events: Event[], openRequests: string[]): Event[] {
  return events.filter((event, index) => {
    if (event.type === "request") return !openRequests.includes(event.data.id);
    if (isOfWorkflow(event)) return true;
    if ("thread" in event.data && event.data.thread !== "main") return false;
    if (event.type === "message") return event.data.origin === "user";
    // A run that stopped with the turn has already said why.
    if (event.type === "turn_ended")
      return event.data.reason !== "finished" && events[index - 1]?.type !== "workflow_stopped";
    return ["reply", "host_call", "notice", "compacted"].includes(event.type);
  });
}

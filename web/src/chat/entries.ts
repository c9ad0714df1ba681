/** Which events the transcript shows. */

import type { Call, Event, ToolResult } from "../api/types";

const OF_WORKFLOWS = /^(workflow_.*|request)$/;
// The same as in the server's app/reporting.py, which a test checks.
const REPORTING_TOOLS = [
  "report_workflow_stage",
  "report_workflow_stage_status",
  "give_answer",
  "__set_router_state__",
];
const VERDICTS = ["refused_by_", "gate_", "low_confidence"];

export function resultsOf(events: Event[]): Map<string, ToolResult> {
  return new Map(events.flatMap((event) => (event.type === "tool_result" ? [[event.data.key, event.data]] : [])));
}

export const isOfWorkflow = (event: Event): boolean => OF_WORKFLOWS.test(event.type);

/** The workflow's own events tell of a report and its verdict. Only one that never reached the gate shows as a call. */
export function isCallShown(call: Call, result?: ToolResult): boolean {
  if (!REPORTING_TOOLS.includes(call.name)) return true;
  const error = result?.error;
  return Boolean(error && !VERDICTS.some((start) => error.startsWith(start)));
}

/** Of the events that belong to no stage of the engine. */
export function isShown(event: Event, previous: Event | undefined, openRequests: Set<string>): boolean {
  switch (event.type) {
    case "request":
      return !openRequests.has(event.data.id);
    case "message":
      return event.data.thread === "main" && Boolean(event.data.origin === "user" || event.data.speaker);
    case "turn_ended":
      // A run that stopped with the turn has already said why.
      return event.data.reason !== "finished" && previous?.type !== "workflow_stopped";
    case "plan_started":
    case "files_undone":
      return true;
    case "reply":
    case "host_call":
    case "compacted":
      return event.data.thread === "main";
    case "notice":
      // A checkpoint's progress is shown only while it lasts, and an undo has a line of its own.
      return !event.data.progress && !(previous?.type === "files_undone" && event.data.level === "info");
    default:
      return event.type.startsWith("workflow_");
  }
}

/** What belongs to an event but is told by others. Numbers have no gaps, so each search starts at the event itself. */

import type { Event, EventData, EventOf } from "../api/types";

type GateStep = EventData["workflow_review_progress"];
export type GateEvent = EventOf<"workflow_review_progress">;

const ENDS = ["finished", "cancelled", "errored"];

export interface Audit {
  /** Undefined while the audit's start is on a page that has not been loaded. */
  thread?: string;
  verdict?: Extract<GateStep, { step: "reviewed" }>;
  /** With or without a verdict. */
  over: boolean;
}

function nearest(
  events: Event[],
  from: Event,
  direction: 1 | -1,
  wanted: (event: Event) => boolean,
): Event | undefined {
  for (let at = from.seq - (events[0]?.seq ?? 1) + direction; ; at += direction) {
    const event = events[at];
    if (!event || wanted(event)) return event;
  }
}

/** `event` is the audit's start or its verdict. */
export function auditOf(events: Event[], event: GateEvent): Audit {
  const atSameGate = (other: Event) =>
    other.type === "workflow_review_progress" && other.run_id === event.run_id && other.data.visit === event.data.visit;
  const stepOf = (other?: Event) => (other?.type === "workflow_review_progress" ? other.data : undefined);
  if (event.data.step === "reviewed") {
    const start = stepOf(nearest(events, event, -1, (it) => atSameGate(it) && stepOf(it)?.step === "reviewing"));
    return { thread: start?.step === "reviewing" ? start.thread : undefined, verdict: event.data, over: true };
  }
  // A review stage looks at the files, and may run kept checks again, before its verdict is logged.
  const isAside = (step = stepOf()) =>
    step?.step === "files_differed"
      ? !step.voids.includes("review")
      : step && ("origin" in step ? step.origin : step.step === "tests_answered");
  const isOver = (it: Event) =>
    (atSameGate(it) && !isAside(stepOf(it))) ||
    (it.type === "workflow_stopped" && it.run_id === event.run_id) ||
    (it.type === "workflow_progress" &&
      ENDS.includes(it.data.step) &&
      "visit" in it.data &&
      it.data.visit === event.data.visit);
  const end = nearest(events, event, 1, isOver);
  const last = stepOf(end);
  return {
    thread: event.data.step === "reviewing" ? event.data.thread : undefined,
    verdict: last?.step === "reviewed" ? last : undefined,
    over: end !== undefined,
  };
}

/** The name of the stage that an event is about, if the start of its visit is loaded. */
export function enteredAs(events: Event[], event: Event): string | undefined {
  const visit = "visit" in event.data && event.data.visit;
  const nameAt = ({ type, data }: Event) =>
    type === "workflow_progress" && data.step === "entered" && data.visit === visit ? data.name : undefined;
  return nameAt(event) ?? nameAt(nearest(events, event, -1, (it) => Boolean(nameAt(it))) ?? event);
}

/** The kind of the stage that asked. The chat's own requests name none. */
export function askerOf(events: Event[], request: EventOf<"request">): string | undefined {
  const kindAt = ({ type, data }: Event) =>
    type === "workflow_progress" && data.step === "entered" && data.stage === request.data.stage
      ? data.kind
      : undefined;
  const entered = request.data.stage ? nearest(events, request, -1, (it) => Boolean(kindAt(it))) : undefined;
  return request.data.stage ? entered && kindAt(entered) : "chat";
}

/** The approvals that came before the one that made the quorum. */
export function endorsementsOf(events: Event[], request: EventOf<"request">): EventData["endorsement"][] {
  if (request.data.quorum === 1) return [];
  return events.flatMap((it) => (it.type === "endorsement" && it.data.request_id === request.data.id ? [it.data] : []));
}

/** The answer to a request, "withdrawn", or undefined while it is open. */
export function outcomeOf(events: Event[], request: EventOf<"request">): EventData["answer"] | "withdrawn" | undefined {
  const settles = (it: Event) =>
    (it.type === "answer" || it.type === "request_withdrawn") && it.data.request_id === request.data.id;
  const found = nearest(events, request, 1, settles);
  return found && (found.type === "answer" ? found.data : "withdrawn");
}

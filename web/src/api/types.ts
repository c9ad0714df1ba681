import type { components } from "./schema";

export type Schemas = components["schemas"];
export type Digest = Schemas["Digest"];
export type FieldSpec = Schemas["FieldSpec"];
export type ListedWorkflow = Schemas["ListedWorkflow"];
export type ModelChoice = Schemas["ModelChoice"];
export type ModelStatus = Schemas["ModelStatus"];
export type Poll = Schemas["Poll"];
export type Queued = Schemas["Queued"];
export type Reply = Partial<Schemas["Reply"]>;
export type Request = Schemas["Request"];
export type Session = Schemas["Session"];
export type Snapshot = Schemas["Snapshot"];
export type StageOutline = Schemas["StageOutline"];

export interface Call {
  key: string;
  name: string;
  /** JSON as the model wrote it, so it may be malformed. */
  arguments: string;
}

export interface ToolResult {
  key: string;
  text: string;
  error: string | null;
}

export interface Attachment {
  name: string;
  path: string;
  size: number;
}

type InThread<Data> = Data & { thread: string };
type InVisit = { stage: string; visit: string };
export type Values = Record<string, unknown>;
type Report = { summary: string; route: string | null; output: Values };
type Answer = {
  request_id: string;
  approve: boolean | null;
  text: string | null;
  remember: boolean;
  remember_all: boolean;
  by: string;
  fields: Values;
};
type Amendment = {
  parent: string;
  parent_hash: string;
  amended_by: string;
  vars: Values;
  feedback: { text: string; stage: string; passage: string | null; reused: string[] } | null;
};
type Finish = { verdict: "pass" | "override" | null; by: string | null; vars: Values };
type Routing = {
  label: string | null;
  confidence: number;
  reason: string;
  route: string | null;
  chosen: string | null;
};
type OfPlan = { plan_id: string };
type Ending = Pick<Snapshot, "status" | "reason" | "detail">;

/** The OpenAPI file leaves an event's `data` open. These follow modules/handrail/runtime/projection.py. */
export interface EventData {
  message: InThread<{
    origin: "user" | "handrail";
    /** Only if it was aimed at one working agent. */
    visit?: string;
    text: string;
    key: string | null;
    attachments: Attachment[];
    speaker: string | null;
  }>;
  reply: InThread<{ text: string; calls: Call[]; cut_off: boolean }>;
  tool_started: InThread<{ key: string }>;
  tool_result: InThread<ToolResult>;
  host_call: InThread<Call & ToolResult>;
  compacted: InThread<{ summary: string }>;
  usage: InThread<Schemas["Usage"] & { model: string; purpose: string }>;
  turn_started: Record<string, never>;
  turn_ended: { reason: "finished" | "interrupted" | "limit" | "error"; detail: string | null };
  notice: { text: string; level: "info" | "error" };
  request: Request;
  answer: Answer;
  endorsement: Answer;
  request_withdrawn: { request_id: string };
  workflow_progress:
    | (Partial<Amendment> & { step: "started"; workflow: string; hash: string; revision: number; started_by: string })
    | { step: "skipped"; stage: string; scope: string }
    | { step: "resumed"; fresh: boolean }
    | (InVisit & { step: "entered"; kind: string; name: string; scope: string; thread: string | null; values: Values })
    | (InVisit & { step: "reminded" })
    | (InVisit & { step: "cancelled" })
    | (InVisit & Routing & { step: "routed" })
    | (InVisit & { step: "effect_started"; arguments: Values; key: string })
    | (InVisit & { step: "effect_reused"; key: string; earlier: Schemas["PastEffect"] | null })
    | (InVisit & { step: "errored"; detail: string; retrying: boolean })
    | (InVisit & Report & Finish & { step: "finished"; status: Schemas["FinishedVisit"]["status"] });
  workflow_review_progress: InVisit &
    (
      | (Report & { step: "reported" })
      | { step: "checked"; command: string; exit_code: number | null; output: string }
      | { step: "reviewing"; thread: string }
      | { step: "reviewed"; passed: boolean; feedback: string; suggested_stage: string | null; final: boolean }
      | { step: "signed_off"; by: string }
      | { step: "refused"; by: string; feedback: string }
    );
  workflow_completed: Ending;
  workflow_stopped: Ending;
  plan_started: OfPlan;
  plan_ready: OfPlan;
  plan_refused: OfPlan;
  plan_changed: OfPlan;
  plan_confirmed: OfPlan;
  internal: Record<string, never>;
}

export type EventOf<Type extends keyof EventData> = {
  [T in Type]: Omit<Schemas["PublicEvent"], "type" | "data"> & { type: T; data: EventData[T] };
}[Type];
export type Progress<Step> = Extract<EventData["workflow_progress"], { step: Step }>;
export type Event = EventOf<keyof EventData>;

import type { components } from "./schema";

export type Schemas = components["schemas"];
export type Digest = Schemas["Digest"];
export type FieldSpec = Schemas["FieldSpec"];
export type ListedWorkflow = Schemas["ListedWorkflow"];
export type ModelChoice = Schemas["ModelChoice"];
export type ModelStatus = Schemas["ModelStatus"];
export type Poll = Schemas["Poll"];
export type Queued = Schemas["Queued"];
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
type Report = { summary: string } & Record<string, unknown>;
type Ending = Pick<Snapshot, "status" | "reason" | "detail">;

/** The OpenAPI file leaves an event's `data` open. These follow modules/handrail/app/projection.py. */
export interface EventData {
  message: InThread<{ origin: "user" | "handrail"; text: string; key: string | null; attachments: Attachment[] }>;
  reply: InThread<{ text: string; calls: Call[] }>;
  tool_started: InThread<{ key: string }>;
  tool_result: InThread<ToolResult>;
  host_call: InThread<Call & ToolResult>;
  compacted: InThread<{ summary: string }>;
  usage: InThread<Schemas["Usage"] & { model: string; purpose: string }>;
  turn_started: Record<string, never>;
  turn_ended: { reason: "finished" | "interrupted" | "limit" | "error"; detail: string | null };
  notice: { text: string; level: "info" | "error" };
  request: Request;
  answer: { request_id: string; approve: boolean | null; text: string | null; remember: boolean; by: string };
  request_withdrawn: { request_id: string };
  workflow_progress:
    | { step: "started"; workflow: string; task: string; inputs: Record<string, unknown>; started_by: string }
    | { step: "skipped"; stage: string }
    | { step: "resumed"; fresh: boolean }
    | (InVisit & { step: "entered" | "reminded" })
    | (InVisit & Report & { step: "finished"; verdict: "pass" | "override" | null; by: string | null });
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
  internal: Record<string, never>;
}

export type EventOf<Type extends keyof EventData> = {
  [T in Type]: Omit<Schemas["PublicEvent"], "type" | "data"> & { type: T; data: EventData[T] };
}[Type];
export type Event = EventOf<keyof EventData>;

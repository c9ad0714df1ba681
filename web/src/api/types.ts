import type { components } from "./schema";

export type Schemas = components["schemas"];
export type Digest = Schemas["Digest"];
export type FieldSpec = Schemas["FieldSpec"];
export type ListedWorkflow = Schemas["ListedWorkflow"];
export type ModelChoice = Schemas["ModelChoice"];
export type ModelStatus = Schemas["ModelStatus"];
export type Poll = Schemas["Poll"];
export type Queued = Schemas["Queued"];
export type Records = Pick<Schemas["SessionData"], "amended" | "retries">;
export type Reply = Partial<Schemas["Reply"]>;
export type Request = Schemas["Request"];
export type Session = Schemas["Session"];
export type Snapshot = Schemas["Snapshot"];
export type StageOutline = Schemas["StageOutline"];
export type Call = Schemas["CallData"];
export type ToolResult = Omit<Schemas["ToolResultData"], "thread">;
export type Attachment = Schemas["Attachment"];
export type Values = Record<string, unknown>;

export type Event = Schemas["PublicEvent"];
export type EventOf<Type extends Event["type"]> = Extract<Event, { type: Type }>;
export type EventData = { [Type in Event["type"]]: EventOf<Type>["data"] };
export type Progress<Step> = Extract<EventData["workflow_progress"], { step: Step }>;

import { ask } from "../api/client";

/** As much of JSON Schema as pydantic writes for a workflow. */
export interface Schema {
  $ref?: string;
  anyOf?: Schema[];
  type?: string;
  enum?: string[];
  default?: unknown;
  description?: string;
  items?: Schema;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  required?: string[];
}

export interface WorkflowSchema extends Schema {
  $defs: Record<string, Schema>;
  /** The name in `$defs` of each kind of stage. */
  kinds: Record<string, string>;
  /** The built-in tools that a stage can name. */
  tools: string[];
}

let loaded: WorkflowSchema | undefined;

export async function loadSchema(): Promise<WorkflowSchema> {
  return (loaded ??= await ask<WorkflowSchema>("GET", "/workflow/schema"));
}

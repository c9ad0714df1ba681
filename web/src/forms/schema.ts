import { ask } from "../api/client";
import { type Kind, kinds } from "../canvas/kinds";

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
  kinds: Record<string, Kind>;
  /** The built-in tools that a stage can name. */
  tools: string[];
}

let loading: Promise<WorkflowSchema> | undefined;

/** Asks once, unless that fails. It also makes the kinds of stage known to the canvas. */
export function loadSchema(): Promise<WorkflowSchema> {
  return (loading ??= ask<WorkflowSchema>("GET", "/workflow/schema").then(
    (schema) => ((kinds.value = schema.kinds), schema),
    (error: unknown) => {
      loading = undefined;
      throw error;
    },
  ));
}

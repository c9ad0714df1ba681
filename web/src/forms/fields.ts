/**
 * From a schema to the fields of a form. The schema alone gives every key a widget; the tables here only improve on
 * that for the keys that they know.
 */
import type { Schema, WorkflowSchema } from "./schema";
import { type Values, valuesOf } from "./values";

type TextWidget = "text" | "prose" | "command" | "expression" | "stage" | "agent" | "recovery";

export type Shape =
  | { widget: TextWidget | "number" | "boolean" | "json" }
  | { widget: "choice"; options: string[]; orNumber?: boolean }
  | { widget: "list"; item: Shape; allIfAbsent: boolean }
  | { widget: "map"; item: Shape }
  /** `partial`: it amends another object, so no key has a default. */
  | { widget: "object"; model: string; partial?: boolean }
  /** An object that is on or off, and is written `true` while it is on and has no keys. */
  | { widget: "switch"; model: string };

export interface Field {
  /** The name in `$defs` of what has the key, or "Workflow". */
  model: string;
  key: string;
  shape: Shape;
  required: boolean;
  fallback?: unknown;
  description?: string;
}

/** For text, also as the items of a list or a map. `Model.key` wins over `key`. */
const TEXT_KEYS: Partial<Record<TextWidget, string>> = {
  prose: "goal instructions review_prompt prompt end_conditions labels Workflow.description Workflow.body",
  command: "run",
  expression: "Case.if",
  stage: "Workflow.entry Route.to Case.to",
  agent: "agent",
  recovery: "on_error",
};
const TEXT_WIDGETS = new Map(
  Object.entries(TEXT_KEYS).flatMap(([widget, keys]) => keys.split(" ").map((key) => [key, widget as TextWidget])),
);

/** These lead a form, in this order. A key that is in neither list follows them. */
const FIRST = (
  "name type template description agent goal run tool workflow prompt if to when entry Workflow.body LoopStage.body " +
  "AgentSpec.instructions labels cases SwitchStage.default vars branches join for_each until args form items inputs " +
  "from spec rules review review_prompt approve tests checks"
).split(" ");
const LAST = ["reject_to", "with", "output", "next"];

/** These are under "More", unless they are required or in use. */
const MORE = new Set(
  (
    "if network secrets renderer timeout retries on_error instructions instructions_file tools read_only protect " +
    "max_rounds max_rejections override isolate_messages idempotent confirm idempotency_key unsandboxed approvers " +
    "editable quorum allow_self max_concurrency review_mode max_stage_rounds auto_activate budget requires agents model tags " +
    "format temperature memory schema history required secret min max max_length enum default Stage.with " +
    "ReviewStage.with SwitchStage.with SwitchStage.next SetStage.with WaitStage.with ParallelStage.with " +
    "EvidenceStage.with ReportQaStage.with LoopStage.with EndStage.next FieldSpec.description Tests.run may_change hidden"
  ).split(" "),
);

const FOR_ROUTERS = ["labels", "schema", "history", "min_confidence", "on_low_confidence", "default_label"];
const FOR_TYPES: Record<string, string[]> = {
  items: ["list"],
  min: ["number", "integer", "list"],
  max: ["number", "integer", "list"],
  max_length: ["string", "list"],
};

const namesOf = ({ model, key }: Pick<Field, "model" | "key">) => [`${model}.${key}`, key];

function shapeOf(root: WorkflowSchema, schema: Schema, key: string, text: TextWidget): Shape {
  const forms = (schema.anyOf ?? [schema]).filter((form) => form.type !== "null");
  const numbers = forms.filter((form) => form.type === "integer" || form.type === "number");
  const [form, ...others] = forms.filter((it) => !numbers.includes(it));
  const inner = (it?: Schema | boolean) => shapeOf(root, typeof it === "object" ? it : {}, key, text);
  if (!form) return { widget: "number" };
  if (form.enum && !others.length) return { widget: "choice", options: form.enum, orNumber: numbers.length > 0 };
  const model = forms.find((it) => it.$ref)?.$ref?.replace("#/$defs/", "");
  if (model && forms.length === 2 && forms.some((it) => it.type === "boolean")) return { widget: "switch", model };
  if (forms.length > 1) return { widget: "json" };
  if (model) return root.$defs[model]?.properties ? { widget: "object", model } : inner(root.$defs[model]);
  if (form.type === "array") return { widget: "list", item: inner(form.items), allIfAbsent: key === "tools" };
  if (form.type === "object") return { widget: "map", item: inner(form.additionalProperties) };
  return { widget: form.type === "string" ? text : form.type === "boolean" ? "boolean" : "json" };
}

/** A kind of stage says which of its keys hold expressions, and which name stages. */
function widgetByKind(root: WorkflowSchema, model: string, key: string): TextWidget | undefined {
  const kind = Object.values(root.kinds).find((it) => it.model === model);
  if (kind?.references.includes(key) || kind?.routes.some((it) => it.key === key && !it.prefix)) return "stage";
  return kind?.expressions.some(([first]) => first === key) ? "expression" : undefined;
}

function fieldOf(root: WorkflowSchema, model: string, key: string, schema: Schema, values: Values): Field {
  const { description = "", default: fallback } = schema;
  const known = widgetByKind(root, model, key) ?? TEXT_WIDGETS.get(`${model}.${key}`) ?? TEXT_WIDGETS.get(key);
  const shape = shapeOf(root, schema, key, known ?? (/\bexpression\b/.test(description) ? "expression" : "text"));
  const required = schemaOf(root, model).required?.includes(key) ?? false;
  const field = { model, key, shape, required, description, fallback };
  const labels = Object.keys(valuesOf(values.labels));
  if (key === "review") return { ...field, fallback: Boolean(values.review_prompt) };
  if (key === "override") return { ...field, shape: { widget: "object", model: "AgentSpec", partial: true } };
  if (key === "default_label" && labels.length) return { ...field, shape: { widget: "choice", options: labels } };
  return field;
}

const schemaOf = (root: WorkflowSchema, model: string): Schema =>
  model === "Workflow" ? root : (root.$defs[model] ?? {});

/** Whether the key means anything beside the other values. */
export function applies({ model, key }: Field, values: Values): boolean {
  if (model === "FieldSpec") return FOR_TYPES[key]?.includes(String(values.type ?? "string")) ?? true;
  if (model !== "AgentSpec") return true;
  const template = values.template ?? "business";
  return FOR_ROUTERS.includes(key) ? template === "router" : key !== "tools" || template === "business";
}

export const isMinor = (field: Field): boolean =>
  !field.required && !FIRST.includes(`${field.model}.${field.key}`) && namesOf(field).some((name) => MORE.has(name));

function rank(field: Field): number {
  if (isMinor(field)) return FIRST.length + LAST.length + 1;
  const first = FIRST.findIndex((name) => namesOf(field).includes(name));
  return first < 0 ? FIRST.length + LAST.indexOf(field.key) + 1 : first;
}

/** In the order in which a form shows them. */
export function fieldsOf(root: WorkflowSchema, model: string, values: Values): Field[] {
  return Object.entries(schemaOf(root, model).properties ?? {})
    .map(([key, schema]) => fieldOf(root, model, key, schema, values))
    .sort((one, other) => rank(one) - rank(other));
}

/** What stands for an empty value where its key or its place in a list has to stay. */
export function blank(root: WorkflowSchema, shape: Shape): unknown {
  if (shape.widget === "object") {
    const required = fieldsOf(root, shape.model, {}).filter((field) => field.required);
    return Object.fromEntries(required.map((field) => [field.key, blank(root, field.shape)]));
  }
  return shape.widget === "list" ? [] : shape.widget === "map" ? {} : shape.widget === "boolean" ? false : "";
}

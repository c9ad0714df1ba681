/** The server names keys as the file writes them. Beside a form, its messages use the form's labels. */

import { listOf } from "../canvas/data";
import { kindOf } from "../canvas/kinds";
import type { Path, WorkflowData } from "../canvas/types";
import { labelOf, optionLabel } from "./labels";
import { valuesOf } from "./values";

/** Under these keys, the next step of a path is a name that the author chose. */
const MAPS = ["inputs", "output", "form", "editable", "schema", "agents", "with", "vars", "args", "labels"];
/** Keys that a message may name beside its own. Others, such as `agent` and `review`, are kinds and ids as well. */
const RELATED = new Set(
  "next until for_each seconds timeout cases default goal retries approvers when gate on_error review_prompt".split(
    " ",
  ),
);
const AGENT_KEYS = ["labels", "schema"];
const FIELDS = ["inputs", "output", "form", "editable", "schema"];
/** A box takes its text as typed, so YAML's quotes and brackets would become part of the value. */
const ONLY_FOR_YAML: [RegExp, string][] = [
  [/ In the file, .*$/s, ""],
  [/, as in `\w+: [^`]*`\.$/, "."],
  [/Write (several as|them as a list:|a list, as in) \[\w+, \w+\]/, "Give each a row of its own"],
  [/Write several routes as a list.*$/, "Add a route for each."],
  [/Add `labels: \{.*\}`/, "Add a row for each label"],
  [/with `next: \[\]`/, "that has no routes"],
  [/\b(Write|Add) (?=`\w+: \w+`)/, "Have "],
  [/\b(write|add) (?=`\w+: \w+` (?!to))/, "have "],
  [/\badd (`\w+: \w+`) to/, "have $1 in"],
];

const written = (path: Path) =>
  path
    .map((step) => (typeof step === "number" ? `[${step}]` : `.${step}`))
    .join("")
    .slice(1);

function worded(path: Path, model: string): string {
  const parts: string[] = [];
  for (let at = 0; at < path.length; at++) {
    const key = String(path[at]);
    const label = labelOf(model, key) ?? key;
    const row = path[at + 1];
    if (typeof row === "number") parts.push(`${label} ${row + 1}`);
    else parts.push(label, ...(row !== undefined && MAPS.includes(key) ? [row] : []));
    if (typeof row === "number" || MAPS.includes(key)) at++;
    model = key === "cases" ? "Case" : key === "budget" ? "Budget" : FIELDS.includes(key) ? "FieldSpec" : "";
  }
  return `“${parts.join(" › ")}”`;
}

export function inFormWords<Some extends { message: string; path?: Path }>(
  problem: Some,
  data: WorkflowData,
  top = "Workflow",
): Some {
  const { path = [] } = problem;
  const stages = listOf(data.stages).map(valuesOf);
  const stage = path[0] === "stages" ? stages[Number(path[1])] : undefined;
  const model = stage ? kindOf(stage).model : top;
  const own = stage ? path.slice(2) : path;
  const isId = (name: string) => stages.some(({ id }) => id === name);
  const message = problem.message.replace(/(^Stage |leads? to )?`([^`\n]+)`/g, (whole, lead, name: string) => {
    if (lead) return whole;
    if (name === written(own)) return labelOf(model, String(own[0])) ? worded(own, model) : whole;
    const isRelated = stage ? RELATED.has(name) : model === "AgentSpec" && AGENT_KEYS.includes(name);
    return isRelated && !isId(name) && labelOf(model, name) ? worded([name], model) : whole;
  });
  const advice = ONLY_FOR_YAML.reduce((text, [yaml, form]) => text.replace(yaml, form), message);
  return {
    ...problem,
    message: advice.replace(/`(\w+): (\w+)`/g, (whole, key, value) => setting(model, key, value) ?? whole),
  };
}

/** `approve: true` as “Sign-off” on. */
function setting(model: string, key: string, value: string): string | undefined {
  const state = value === "true" ? "on" : value === "false" ? "off" : `set to “${optionLabel(key, value)}”`;
  return key === "confirm"
    ? `\`true\` under ${worded([key], model)}`
    : labelOf(model, key) && `${worded([key], model)} ${state}`;
}

/** What a tool call's arguments and result mean to a reader. */

import { diffLines } from "diff";
import type { Call, ToolResult } from "../api/types";
import type { DiffLine } from "../ui/DiffLines.vue";

const MAX_EDITS = 500;

export function argumentsOf(call: Call): Record<string, unknown> | null {
  try {
    const parsed = JSON.parse(call.arguments || "{}");
    return typeof parsed === "object" && !Array.isArray(parsed) ? parsed : null;
  } catch {
    return null;
  }
}

/** The argument that best tells this call from others. */
export function subjectOf(call: Call): string {
  const given = argumentsOf(call) ?? {};
  const candidates = [given.command, given.pattern, given.path, given.url, given.name, ...Object.values(given)];
  return candidates.find((value) => typeof value === "string")?.slice(0, 300) ?? "";
}

export function exitStatusOf(call: Call, result?: ToolResult): number {
  return call.name === "run_command" ? Number(result?.text.match(/\[exit status (-?\d+)\]\s*$/)?.[1] ?? 0) : 0;
}

/** The library's name for what `create_workflow` saved. Only its result has that, as the argument is a folder. */
export function createdWorkflowOf(call: Call, result?: ToolResult): string | undefined {
  if (!/(^|__)create_workflow$/.test(call.name) || result?.error) return undefined;
  return result?.text.match(/ start it with \/workflow (\S+)\.$/m)?.[1];
}

/** The log does not hold what `write_file` replaced, so all of its lines count as added. */
export function diffOf(call: Call): DiffLine[] | null {
  const given = argumentsOf(call) ?? {};
  if (call.name === "write_file" && typeof given.content === "string") return lines("added", given.content);
  if (call.name !== "edit_file" || typeof given.old !== "string" || typeof given.new !== "string") return null;
  const changes = diffLines(given.old, given.new, { maxEditLength: MAX_EDITS, ignoreNewlineAtEof: true });
  if (!changes) return [...lines("removed", given.old), ...lines("added", given.new)];
  return changes.flatMap(({ added, removed, value }) => lines(added ? "added" : removed ? "removed" : "same", value));
}

function lines(kind: DiffLine["kind"], text: string): DiffLine[] {
  return text
    ? text
        .replace(/\n$/, "")
        .split("\n")
        .map((line) => ({ kind, text: line }))
    : [];
}

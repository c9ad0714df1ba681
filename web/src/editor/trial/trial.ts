import { reactive, shallowReactive } from "vue";
import { ApiError, ask } from "../../api/client";
import type { Schemas, Snapshot } from "../../api/types";
import type { Editing } from "../editing";
import { t } from "./messages";

export type DryAnswer = Schemas["DryAnswer"];
export type DryNeed = Schemas["DryNeed"];

/** Trying one open workflow: the task and the inputs, and the real or the dry run that is shown. */
export class Trial {
  readonly given = reactive({ task: "", inputs: new Map<string, string>() });
  /** `source` is the draft as it was at the start. */
  real: { conversation: string; source: string } | null = null;
  dry: (Schemas["DryPath"] & { answers: DryAnswer[]; dropped: number }) | null = null;

  static of(editing: Editing): Trial {
    return shallowReactive(new Trial(editing)) as Trial;
  }

  private constructor(private readonly editing: Editing) {}

  /** Sending the same `key` again, after a lost answer, does not start a second run. */
  async run(key: string): Promise<void> {
    const body = { workflow: this.editing.name, draft: true, ...(await this.saved()) };
    const { conversation_id } = await ask<Snapshot>("POST", "/runs", { body, key });
    this.real = { conversation: conversation_id, source: this.editing.source };
  }

  /** Plays the dry run from its start, on the draft as it is now. */
  async play(answers: DryAnswer[]): Promise<void> {
    const body = { name: this.editing.name, answers, ...(await this.saved()) };
    const played = await ask<Schemas["DryPath"]>("POST", "/workflow/dry-run", { body });
    this.dry = { ...played, answers: answers.slice(0, played.answered), dropped: answers.length - played.answered };
  }

  leave(): void {
    this.real = this.dry = null;
  }

  private async saved(): Promise<{ task: string; inputs: Record<string, string> }> {
    if (!(await this.editing.save())) throw new Error(t.notSaved);
    return { task: this.given.task.trim(), inputs: filled(this.given.inputs, this.editing.data.inputs ?? {}) };
  }
}

export const filled = (values: Map<string, string>, fields: object): Record<string, string> =>
  Object.fromEntries([...values].filter(([name, value]) => value !== "" && Object.hasOwn(fields, name)));

/** What is wrong with each field. Any other error is thrown on. */
export function fieldProblems(error: unknown, fields: object): Map<string, string> {
  const found = Object.entries((error instanceof ApiError && error.fields) || {});
  if (!found.length || found.some(([name]) => !Object.hasOwn(fields, name))) throw error;
  return new Map(found);
}

function valueOf(typed: string): unknown {
  try {
    return JSON.parse(typed);
  } catch {
    return typed;
  }
}

/** What a command would print to give these fields. */
export const printed = (fields: Record<string, string>): string =>
  JSON.stringify(Object.fromEntries(Object.entries(fields).map(([name, typed]) => [name, valueOf(typed)])));

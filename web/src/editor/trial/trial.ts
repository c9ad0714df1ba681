import { reactive, shallowReactive } from "vue";
import { ApiError, ask } from "../../api/client";
import type { Schemas, Snapshot } from "../../api/types";
import type { Editing } from "../editing";

export type DryAnswer = Schemas["DryAnswer"];
export type DryNeed = Schemas["DryNeed"];

/** Trying one open workflow: the task and the inputs, and the real or the dry run that is shown. */
export class Trial {
  readonly given = reactive({ task: "", inputs: new Map<string, string>() });
  /** `contents` is the draft as it was at the start. */
  real: { conversation: string; contents: string } | null = null;
  dry: (Schemas["DryPath"] & { answers: DryAnswer[]; dropped: number }) | null = null;

  static of(editing: Editing): Trial {
    return shallowReactive(new Trial(editing)) as Trial;
  }

  private constructor(private readonly editing: Editing) {}

  /** Sending the same `key` again, after a lost answer, does not start a second run. */
  async run(key: string): Promise<void> {
    const { conversation_id } = await this.editing.asShown((hash) =>
      ask<Snapshot>("POST", "/runs", { body: { workflow: this.editing.name, draft: true, hash, ...this.start }, key }),
    );
    this.real = { conversation: conversation_id, contents: this.contents };
  }

  /** Plays the dry run from its start, on the draft as it is now. */
  async play(answers: DryAnswer[]): Promise<void> {
    const played = await this.editing.asShown((hash) =>
      ask<Schemas["DryPath"]>("POST", "/workflow/dry-run", {
        body: { name: this.editing.name, hash, answers, ...this.start },
      }),
    );
    this.dry = { ...played, answers: answers.slice(0, played.answered), dropped: answers.length - played.answered };
  }

  leave(): void {
    this.real = this.dry = null;
  }

  /** Tells one state of the draft's files from another. */
  get contents(): string {
    return JSON.stringify([this.editing.source, this.editing.saved.files]);
  }

  private get start(): { task: string; inputs: Record<string, string> } {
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

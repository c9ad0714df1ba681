import { shallowReactive } from "vue";
import { ApiError, ask } from "../../api/client";
import type { Schemas, Snapshot } from "../../api/types";
import { isRecord, listOf } from "../../canvas/data";
import { type Draft, useDraft } from "../../ui/drafts";
import { useTypedInputs } from "../../ui/typedInputs";
import type { Editing } from "../editing";

export type DryAnswer = Schemas["DryAnswer"];
export type DryNeed = Schemas["DryNeed"];

/** What a stand-in's form holds. None of its fields can be secret. */
export type Unsent = { text: string; route?: string; output: [string, string][] };

/** What outlasts a reload, beside the inputs. */
interface Kept {
  task: string;
  /** The test command of a real run. */
  tests?: string;
  /** `contents` is the draft as it was at the start. */
  real: { conversation: string; contents: string } | null;
  /** Of the dry run, if there is one. */
  answers: DryAnswer[] | null;
  /** By `keyOf` its need. */
  unsent: Record<string, Unsent>;
}

export const keyOf = (need: DryNeed): string => `${need.visit} ${need.stage} ${need.actions}`;

/** Trying one open workflow: the task and the inputs, and the real or the dry run that is shown. */
export class Trial {
  readonly inputs: Map<string, string>;
  private readonly draft: Draft<Kept>;
  dry: (Schemas["DryPath"] & { answers: DryAnswer[]; dropped: number }) | null = null;

  static of(editing: Editing): Trial {
    return shallowReactive(new Trial(editing)) as Trial;
  }

  private constructor(private readonly editing: Editing) {
    this.inputs = useTypedInputs(`trial.inputs.${editing.name}`, () => ({ ...(editing.data.inputs as object) }));
    this.draft = useDraft<Kept>(`trial.run.${editing.name}`, { task: "", real: null, answers: null, unsent: {} });
  }

  get kept(): Kept {
    return this.draft.value;
  }

  get real(): Kept["real"] {
    return this.kept.real;
  }

  get hasTests(): boolean {
    return listOf(this.editing.data.stages).some((stage) => isRecord(stage) && stage.tests);
  }

  /** Sending the same `key` again, after a lost answer, does not start a second run. */
  async run(key: string): Promise<void> {
    const tests = (this.hasTests && this.kept.tests) || undefined;
    const { conversation_id } = await this.editing.asShown((hash) =>
      ask<Snapshot>("POST", "/runs", {
        body: { workflow: this.editing.name, draft: true, hash, tests, ...this.start },
        key,
      }),
    );
    this.leave();
    this.kept.real = { conversation: conversation_id, contents: this.contents };
  }

  /** Plays the dry run from its start, on the draft as it is now. */
  async play(answers: DryAnswer[]): Promise<void> {
    const played = await this.editing.asShown((hash) =>
      ask<Schemas["DryPath"]>("POST", "/workflow/dry-run", {
        body: { name: this.editing.name, hash, answers, ...this.start },
      }),
    );
    this.dry = { ...played, answers: answers.slice(0, played.answered), dropped: answers.length - played.answered };
    const asked = played.needs.map(keyOf);
    this.kept.answers = this.dry.answers;
    this.kept.unsent = Object.fromEntries(Object.entries(this.kept.unsent).filter(([key]) => asked.includes(key)));
  }

  leave(): void {
    Object.assign(this.kept, { real: null, answers: null, unsent: {} });
    this.dry = null;
  }

  /** Tells one state of the draft's files from another. */
  get contents(): string {
    return JSON.stringify([this.editing.source, this.editing.saved.files]);
  }

  private get start(): { task: string; inputs: Record<string, string> } {
    return { task: this.kept.task.trim(), inputs: filled(this.inputs, this.editing.data.inputs ?? {}) };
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

/**
 * WORKFLOW.md as it is edited. It has two faces, `data` and `source`, and only the server can turn one into the other. So an edit
 * changes one face at once and leaves the other behind, until the server has answered. Each step of the history holds
 * both faces, which is why undoing gives back the very bytes.
 */

import { shallowReactive } from "vue";
import { reasonOf } from "../api/client";
import { stagesOf, withValue } from "../canvas/data";
import { removeStage, renameStage } from "../canvas/edits";
import type { Change, Path, Problem, WorkflowData } from "../canvas/types";
import { type Document, documents, type Reading } from "./documents";
import { t } from "./messages";

const DEBOUNCE = 250;
/** A pause of this many milliseconds in typing begins a new step. */
const PAUSE = 1500;
const MOST_STEPS = 500;

interface Step {
  data: WorkflowData;
  source: string;
  problems: Problem[];
  dialect: Reading["dialect"];
  broken: boolean;
  /** `data` as the server reads it from `source`. */
  read: WorkflowData | null;
  /** What is out of date. The problems are whenever a face is. */
  behind: "source" | "data" | "problems" | null;
  selected: string | null;
}

function stepOf({ source, workflow, problems, dialect }: Reading, lastGood: WorkflowData): Omit<Step, "selected"> {
  return { data: workflow ?? lastGood, source, problems, dialect, broken: !workflow, read: workflow, behind: null };
}

const isTree = (value: unknown): value is Record<string, unknown> => typeof value === "object" && value !== null;

/** `now`, but `own` wherever the server's reading still is what it `was`. A field that is being typed in stays as typed. */
function keepingOwn(own: unknown, was: unknown, now: unknown): unknown {
  if (own !== undefined && JSON.stringify(was) === JSON.stringify(now)) return own;
  if (!isTree(own) || !isTree(was) || !isTree(now)) return now;
  if (Array.isArray(now)) return now.map((item, index) => keepingOwn(own[index], was[index], item));
  const unread = Object.entries(own).filter(([key]) => !Object.hasOwn(was, key));
  const read = Object.entries(now).map(([key, value]) => [key, keepingOwn(own[key], was[key], value)]);
  return Object.fromEntries([...unread, ...read]);
}

export abstract class Steps {
  readonly name: string;
  /** Why the server could not be asked to complete the step, until it can. */
  unread = "";

  private steps: Step[];
  private place = 0;
  private chosen: string | null = null;
  private series = { name: "", at: 0 };
  private timer: ReturnType<typeof setTimeout> | undefined;

  protected constructor(document: Document) {
    this.name = document.name;
    this.steps = [shallowReactive({ ...stepOf(document, {}), selected: null })];
  }

  /** After each edit, undo and redo. */
  protected abstract changed(): void;

  private get step(): Step {
    return this.steps[this.place]!;
  }

  /** The last good one. */
  get data(): WorkflowData {
    return this.step.data;
  }

  get source(): string {
    return this.step.source;
  }

  get problems(): Problem[] {
    return this.step.problems;
  }

  get dialect(): Reading["dialect"] {
    return this.step.dialect;
  }

  /** `data` can't be edited: the source doesn't parse, or the server could not be asked to read it. */
  get broken(): boolean {
    return this.step.broken || (this.step.behind === "data" && this.unread !== "");
  }

  /** The source lacks the latest edits, so typing in it would drop them. */
  get sourceIsBehind(): boolean {
    return this.step.behind === "source";
  }

  /** A stage's id. Null is the workflow itself. */
  get selected(): string | null {
    return this.chosen !== null && stagesOf(this.data).has(this.chosen) ? this.chosen : null;
  }

  set selected(id: string | null) {
    this.chosen = this.step.selected = id;
  }

  get canUndo(): boolean {
    return this.place > 0;
  }

  get canRedo(): boolean {
    return this.place < this.steps.length - 1;
  }

  /** Edits of one `series` in quick succession are undone together. */
  edit(change: Change, series = ""): void {
    if (this.step.behind === "data" && !this.unread) {
      // Applied to `data` now, it would write the old workflow over what was just typed.
      void this.catchUp().then(() => this.edit(change, series));
    } else if (!this.broken) {
      const data = change(this.data);
      if (data !== this.data) this.push({ data, behind: "source" }, series);
    }
  }

  /** `undefined` deletes. */
  set(path: Path, value: unknown): void {
    const typed = ["string", "number", "undefined"].includes(typeof value) && typeof path.at(-1) === "string";
    this.edit((data) => withValue(data, path, value), typed ? JSON.stringify(path) : "");
  }

  /** Renames every reference too. Gives the reason if it refuses. */
  rename(from: string, to: string): string | null {
    if (from === to) return null;
    if (this.broken) return t.broken;
    if (!to || to !== to.trim() || [...to].length > 100 || /(?! )[\p{C}\p{Z}]/u.test(to)) return t.badId;
    if (stagesOf(this.data).has(to)) return t.takenId(to);
    const follow = this.selected === from;
    this.edit((data) => renameStage(data, from, to));
    if (follow) this.selected = to;
    return null;
  }

  removeStage(id: string): void {
    this.edit((data) => removeStage(data, id));
  }

  setSource(source: string): void {
    if (source !== this.source) this.push({ source, behind: "data" }, "source");
  }

  undo(): void {
    if (this.canUndo) this.goTo(this.place - 1);
  }

  redo(): void {
    if (this.canRedo) this.goTo(this.place + 1);
  }

  /** Brings both faces and the problems up to date now. False if the server could not be asked. */
  async catchUp(): Promise<boolean> {
    clearTimeout(this.timer);
    while (this.step.behind) if (!(await this.complete(this.step))) return false;
    return true;
  }

  close(): void {
    clearTimeout(this.timer);
  }

  /** Shows a text that came from elsewhere. The earlier steps go: undoing to one would take that text's changes back. */
  protected startFrom(reading: Reading): void {
    const { data, read, behind } = this.step;
    const step = stepOf(reading, data);
    if (!step.broken && behind !== "data") step.data = keepingOwn(data, read, step.data) as WorkflowData;
    this.replaceSteps(step);
  }

  /** Shows what was not saved before a reload. `data` is given if the source had yet to get it. */
  protected resume(source: string, data: WorkflowData | null): void {
    this.replaceSteps(data ? { source, data, broken: false, behind: "source" } : { source, behind: "data" });
  }

  /** Makes `source` what Undo gives. */
  protected undoTo(source: string): void {
    this.replaceSteps({ source, behind: "data" }, {});
  }

  /** The folder's other files have changed, and with them what is wrong. */
  protected recheck(): void {
    for (const step of this.steps) step.behind ??= "problems";
    this.schedule();
  }

  private replaceSteps(...changes: Partial<Step>[]): void {
    this.steps = changes.map((change) => shallowReactive({ ...this.step, ...change, selected: this.chosen }));
    this.place = changes.length - 1;
    this.series.name = "";
    this.schedule();
  }

  private push(changes: Partial<Step>, series: string): void {
    const continues = series !== "" && series === this.series.name && Date.now() - this.series.at < PAUSE;
    const step = shallowReactive({ ...this.step, ...changes, selected: this.chosen });
    const kept = this.steps.slice(0, continues ? this.place : this.place + 1);
    // The first step is never dropped.
    if (kept.length >= MOST_STEPS) kept.splice(1, 1);
    this.steps = [...kept, step];
    this.place = kept.length;
    this.series = { name: series, at: Date.now() };
    this.schedule();
    this.changed();
  }

  private goTo(place: number): void {
    this.place = place;
    this.series.name = "";
    if (this.selected === null) this.chosen = this.step.selected;
    this.schedule();
    this.changed();
  }

  private schedule(): void {
    clearTimeout(this.timer);
    if (this.step.behind) this.timer = setTimeout(() => void this.complete(this.step), DEBOUNCE);
  }

  /** The answer goes to the step that was asked about, so a late one can't touch newer edits. */
  private async complete(step: Step): Promise<boolean> {
    const { behind, source, data } = step;
    try {
      const reading = await documents.validate(this.name, source, behind === "source" ? data : undefined);
      // The server leaves defaults out, and a field that is being typed in must not vanish.
      const own = behind === "data" ? {} : { data };
      if (step.behind === behind) Object.assign(step, stepOf(reading, data), own);
      this.unread = "";
      return true;
    } catch (error) {
      if (step === this.step) this.unread = reasonOf(error);
      return step !== this.step;
    }
  }
}

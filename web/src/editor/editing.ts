/**
 * One open workflow. It has two faces, `data` and `source`, and only the server can turn one into the other. So an edit
 * changes one face at once and leaves the other behind, until the server has answered. Each step of the history holds
 * both faces, which is why undoing gives back the very bytes.
 */

import { shallowReactive } from "vue";
import { ApiError, reasonOf } from "../api/client";
import { stagesOf, withValue } from "../canvas/data";
import { removeStage, renameStage } from "../canvas/edits";
import type { Change, Path, Problem, WorkflowData } from "../canvas/types";
import { type Document, documents, type Keeper, type Reading } from "./documents";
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
  /** What is out of date. The problems are whenever a face is. */
  behind: "source" | "data" | "problems" | null;
  selected: string | null;
}

/** Null puts it off. */
type Choice = "mine" | "theirs" | null;

export interface Conflict {
  theirs: Document;
  settle(keep: Choice): void;
}

const isConflict = (error: unknown) => error instanceof ApiError && error.status === 409;

function stepOf({ source, workflow, problems, dialect }: Reading, lastGood: WorkflowData): Omit<Step, "selected"> {
  return { data: workflow ?? lastGood, source, problems, dialect, broken: !workflow, behind: null };
}

export class Editing {
  readonly name: string;
  /** Only the library has drafts, versions and a folder of files. */
  readonly inLibrary: boolean;
  /** As last read or saved. Its `hash` goes with every change. */
  saved: Document;
  /** The folder's panel has text that is not saved. */
  unsavedFiles = false;
  saving = false;
  conflict: Conflict | null = null;
  /** Why the last request failed, until one succeeds. */
  trouble = "";

  private readonly keeper: Keeper;
  private steps: Step[];
  private place = 0;
  private chosen: string | null = null;
  private series = { name: "", at: 0 };
  private timer: ReturnType<typeof setTimeout> | undefined;
  private queue: Promise<unknown> = Promise.resolve();

  private constructor(document: Document, keeper?: Keeper) {
    this.name = document.name;
    this.inLibrary = !keeper;
    this.keeper = keeper ?? {
      read: () => documents.read(this.name),
      save: (source, hash) => documents.save(this.name, source, hash),
    };
    this.saved = document;
    this.steps = [shallowReactive({ ...stepOf(document, {}), selected: null })];
  }

  static open(document: Document, keeper?: Keeper): Editing {
    return shallowReactive(new Editing(document, keeper));
  }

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
    return this.step.broken || (this.step.behind === "data" && this.trouble !== "");
  }

  /** The source lacks the latest edits, so typing in it would drop them. */
  get sourceIsBehind(): boolean {
    return this.step.behind === "source";
  }

  get dirty(): boolean {
    return this.sourceIsBehind || this.source !== this.saved.source;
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
    if (this.step.behind === "data" && !this.trouble) {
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

  /** Saves to the draft. On a conflict it waits for the user's choice. False if it did not save. */
  save(): Promise<boolean> {
    return this.inTurn(() => this.store());
  }

  /** Saves if there is anything to save, makes the request and adopts its answer. Throws ApiError. */
  change(request: (hash: string) => Promise<Document>): Promise<void> {
    return this.inTurn(async () => {
      if (!(await this.store())) throw new ApiError(0, "unsaved", this.trouble || t.notSaved);
      this.adopt(await this.withHash(request));
    });
  }

  /** Drops the draft and any unsaved edits. False if no workflow is left. Throws ApiError. */
  discard(): Promise<boolean> {
    return this.inTurn(async () => {
      const published = await this.withHash((hash) => documents.discard(this.name, hash));
      if (published) this.replaceWith(published);
      return published !== null;
    });
  }

  close(): void {
    clearTimeout(this.timer);
    this.conflict?.settle(null);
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
  }

  private goTo(place: number): void {
    this.place = place;
    this.series.name = "";
    if (this.selected === null) this.chosen = this.step.selected;
    this.schedule();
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
      this.trouble = "";
      return true;
    } catch (error) {
      if (step === this.step) this.trouble = reasonOf(error);
      return step !== this.step;
    }
  }

  private inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.queue.then(work);
    this.queue = result.catch(() => null);
    return result;
  }

  private async store(): Promise<boolean> {
    this.saving = true;
    try {
      while (await this.catchUp()) {
        if (!this.dirty) return true;
        this.series.name = "";
        try {
          this.saved = await this.keeper.save(this.source, this.saved.hash);
          this.trouble = "";
          return true;
        } catch (error) {
          const kept = isConflict(error) ? await this.reconcile() : undefined;
          if (kept === undefined) throw error;
          if (kept !== "mine") return false;
        }
      }
    } catch (error) {
      this.trouble = reasonOf(error);
    } finally {
      this.saving = false;
    }
    return false;
  }

  /** After a 409. Gives the user's choice, or undefined if the refusal was not about a change made elsewhere. */
  private async reconcile(): Promise<Choice | undefined> {
    const theirs = await this.keeper.read();
    if (theirs.hash === this.saved.hash) return void (this.saved = theirs);
    const ask = () => new Promise<Choice>((settle) => (this.conflict = { theirs, settle }));
    // If only other files changed, keeping this text loses nothing of theirs.
    const keep = theirs.source === this.saved.source ? "mine" : await ask();
    this.conflict = null;
    if (keep === "theirs") this.replaceWith(theirs);
    if (keep === "mine") this.saved = theirs;
    return keep;
  }

  private async withHash<Result>(request: (hash: string) => Promise<Result>): Promise<Result> {
    try {
      return await request(this.saved.hash);
    } catch (error) {
      if (isConflict(error)) await this.reconcile().catch(() => null);
      throw error;
    }
  }

  /** As a step that can be undone. */
  private replaceWith(document: Document): void {
    this.saved = document;
    this.trouble = "";
    this.push(stepOf(document, this.data), "");
  }

  private adopt(document: Document): void {
    if (document.source !== this.saved.source) return this.replaceWith(document);
    this.saved = document;
    // The folder's files may have changed, and with them what is wrong.
    for (const step of this.steps) step.behind ??= "problems";
    if (this.dirty) this.schedule();
    else Object.assign(this.step, { problems: document.problems, behind: null });
  }
}

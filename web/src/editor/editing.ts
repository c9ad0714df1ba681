/**
 * One open workflow: its whole folder, which saves itself.
 *
 * A save sends each changed file with the text that the change began from. The server merges that with whatever has
 * changed elsewhere, and answers with the result. If the user has typed meanwhile, the result is not shown: what was
 * sent becomes the text that the next save begins from, and that save's answer is shown instead. Until the server has
 * an edit, the browser's storage has it.
 */

import { shallowReactive } from "vue";
import { ApiError, reasonOf } from "../api/client";
import type { WorkflowData } from "../canvas/types";
import { type Draft, useDraft } from "../ui/drafts";
import {
  type Document,
  documents,
  type FileContent,
  type FileEdit,
  type Keeper,
  type Merged,
  type Overlap,
} from "./documents";
import { OpenFiles, same } from "./folder/open";
import { t } from "./messages";
import { Steps } from "./steps";

const SOURCE = "WORKFLOW.md";
const SAVE_AFTER = 700;
const RETRY_AFTER = 3000;

interface Unsaved {
  saved: Document;
  base: string;
  source: string;
  data: WorkflowData | null;
  files: FileEdit[];
  unanswered: FileEdit[];
}

type Choice = { winner: "mine" | "theirs"; hash: string };

export const isGone = (error: unknown): boolean => error instanceof ApiError && error.status === 404;
export const named = (paths: string[]): string => paths.map((path) => `\`${path}\``).join(", ");
const storageOf = (keeper: Keeper) => useDraft(`editor ${keeper.path}`, "");

export class Editing extends Steps {
  /** Only the library has drafts, versions and a folder of files. */
  readonly inLibrary: boolean;
  readonly files = new OpenFiles();
  /** As the server last gave it. */
  saved: Document;
  /** The files that were changed elsewhere, until the user has taken note. */
  arrived: string[] = [];
  /** The conflict's dialog is open. Only the user opens it, since it would take the keys that they are typing. */
  resolving = false;

  private readonly keeper: Keeper;
  private readonly storage: Draft<string>;
  /** The source that the unsaved edits began from. */
  private base: string;
  /** Sent with no answer. They go again before later edits, which would conflict with them if they did arrive. */
  private unanswered: FileEdit[] = [];
  /** Why the last save failed. */
  private failure: unknown = null;
  private saveTimer: ReturnType<typeof setTimeout> | undefined;
  private closed = false;
  private queue: Promise<unknown> = Promise.resolve();

  private constructor(document: Document, keeper?: Keeper) {
    super(document);
    this.inLibrary = !keeper;
    this.keeper = keeper ?? documents.keeper(document.name);
    this.storage = storageOf(this.keeper);
    this.saved = document;
    this.base = document.source;
  }

  static open(document: Document, keeper?: Keeper): Editing {
    const editing = shallowReactive(new Editing(document, keeper)) as Editing;
    if (editing.storage.value) {
      const { base, source, data, files, unanswered } = JSON.parse(editing.storage.value) as Unsaved;
      Object.assign(editing, { base, unanswered });
      editing.resume(source, data);
      editing.files.resume(files);
    }
    void editing.save();
    return editing;
  }

  /** A workflow that has been deleted, if this browser still has edits of it. */
  static recover(name: string): Editing | null {
    const stored = storageOf(documents.keeper(name)).value;
    return stored ? Editing.open((JSON.parse(stored) as Unsaved).saved) : null;
  }

  /** Of the files beside WORKFLOW.md. */
  get paths(): string[] {
    return [...new Set([...this.saved.files, ...this.files.edits].map((file) => file.path))].sort();
  }

  get dirty(): boolean {
    return this.sourceIsBehind || this.edits.length > 0 || this.unanswered.length > 0;
  }

  /** It has edits that could not be saved. */
  get stuck(): boolean {
    return this.dirty && (this.failure !== null || this.unread !== "");
  }

  get gone(): boolean {
    return this.inLibrary && isGone(this.failure);
  }

  /** The unsaved edits conflict with saved ones. */
  get overlaps(): boolean {
    return this.failure instanceof ApiError && this.failure.code === "overlap";
  }

  get conflicted(): boolean {
    return this.overlaps || this.saved.stale;
  }

  /** Why a request failed, if it was not for a conflict or a deletion. */
  get trouble(): string {
    return this.unread || (this.failure === null || this.gone || this.overlaps ? "" : reasonOf(this.failure));
  }

  editFile(path: string, change: Partial<FileContent>): void {
    this.files.edit(path, change);
    this.changed();
  }

  /** Saves now, and takes in what has changed elsewhere. False if it could not. */
  save(): Promise<boolean> {
    return this.inTurn(() => this.store());
  }

  async mustSave(): Promise<void> {
    if (!(await this.save())) throw new Error(t.notSaved);
  }

  /** Makes a request about the files that the user sees. If those have changed elsewhere, it names them and throws. */
  async asShown<Result>(request: (hash: string) => Promise<Result>): Promise<Result> {
    await this.mustSave();
    const unseen = this.arrived;
    this.arrived = [];
    if (unseen.length) throw new Error(t.notShown(named(unseen)));
    return request(this.saved.hash);
  }

  /** Shows what a request made of the workflow. Null is no workflow. */
  change(request: () => Promise<Document | null>): Promise<void> {
    return this.inTurn(async () => {
      const document = await request();
      if (document) this.show(document);
      await this.store();
    });
  }

  async overlap(): Promise<Overlap> {
    await this.save();
    return this.keeper.overlap(this.edits);
  }

  /** Settles the conflict that `overlap` gave. */
  resolve({ hash, files }: Overlap, winner: Choice["winner"]): Promise<void> {
    return this.inTurn(async () => {
      if (!(await this.store({ winner, hash }))) throw this.failure ?? new Error(this.unread);
      const loser = winner === "mine" ? files[0]?.before : files[0]?.after;
      if (!this.inLibrary && loser) this.undoTo(loser);
    });
  }

  /** Saves a deleted workflow under this name, which may be its own. */
  async rescue(name: string): Promise<void> {
    if (!(await this.catchUp())) throw new Error(this.unread);
    const { source, saved, files } = this;
    const document = await documents.rescue(this.name, { name, source, origin: saved.origin, edits: files.edits });
    Object.assign(this, { base: source, unanswered: [], failure: null });
    files.resume([]);
    this.keepUnsaved();
    if (name === this.name) this.show(document);
  }

  override close(): void {
    super.close();
    clearTimeout(this.saveTimer);
    this.closed = true;
  }

  protected override changed(): void {
    this.keepUnsaved();
    this.saveIn(SAVE_AFTER);
  }

  private get edits(): FileEdit[] {
    const [base, mine] = [this.base, this.source].map((text) => ({ text, executable: false }));
    return [...(this.source === this.base ? [] : [{ path: SOURCE, base: base!, mine: mine! }]), ...this.files.edits];
  }

  private saveIn(delay: number): void {
    clearTimeout(this.saveTimer);
    if (!this.closed) this.saveTimer = setTimeout(() => void this.save(), delay);
  }

  private keepUnsaved(): void {
    if (this.closed) return;
    const { base, source, unanswered } = this;
    const saved = { ...this.saved, source: "", workflow: null, problems: [] };
    const data = this.sourceIsBehind ? this.data : null;
    const unsaved: Unsaved = { saved, base, source, data, files: this.files.edits, unanswered };
    this.storage.value = this.dirty ? JSON.stringify(unsaved) : "";
  }

  private inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.queue.then(work);
    this.queue = result.catch(() => null);
    return result;
  }

  private async store(choice?: Choice): Promise<boolean> {
    clearTimeout(this.saveTimer);
    try {
      if (this.unanswered.length) await this.send(this.unanswered);
      if (!(await this.catchUp())) throw new Error(this.unread);
      await this.send(this.edits, choice);
      this.failure = null;
    } catch (error) {
      this.failure = error;
      if (!this.gone && !this.overlaps) this.saveIn(RETRY_AFTER);
    }
    this.keepUnsaved();
    return this.failure === null;
  }

  private async send(edits: FileEdit[], choice?: Choice): Promise<void> {
    const read = this.files.paths;
    this.unanswered = edits;
    this.keepUnsaved();
    const merged = await this.keeper.merge({ edits, read, ...choice }).catch((error: ApiError) => {
      if (error.status >= 400 && error.status < 500) this.unanswered = [];
      throw error;
    });
    this.unanswered = [];
    this.base = edits.find((edit) => edit.path === SOURCE)?.mine.text ?? this.base;
    this.arrived = [...new Set([...this.arrived, ...this.changedElsewhere(edits, merged)])];
    this.files.receive(edits, read, merged);
    this.show(merged.document);
  }

  private changedElsewhere(sent: FileEdit[], { document, files }: Merged): string[] {
    const changed = differing(this.saved, document).filter((path) => {
      const edit = sent.find((it) => it.path === path);
      return !edit || !same(edit.mine, files[path]);
    });
    return document.source === this.base ? changed : [SOURCE, ...changed];
  }

  private show(document: Document): void {
    if (differing(this.saved, document).length) this.recheck();
    this.saved = document;
    if (document.source === this.base || this.source !== this.base || this.sourceIsBehind) return;
    this.base = document.source;
    this.startFrom(document);
  }
}

/** Of the files beside WORKFLOW.md. */
function differing(...both: [Document, Document]): string[] {
  const [was, now] = both.map(({ files }) => new Map(files.map((it) => [it.path, `${it.hash} ${it.executable}`])));
  return [...new Set([...was!.keys(), ...now!.keys()])].filter((path) => was!.get(path) !== now!.get(path));
}

/**
 * The files that were opened, each with the text that it had then. A save compares that with the server's, since the
 * workflow's hash can't tell whether this file changed: the editor takes a fresh hash whenever it reloads or saves.
 */

import { shallowReactive } from "vue";
import type { Editing } from "../editing";
import { type Content, folderOf } from "./calls";

export interface OpenFile extends Content {
  /** What the edit started from. Null if there was no such file. */
  base: Content | null;
}

export interface Conflict {
  path: string;
  /** Null if it was deleted. */
  theirs: Content | null;
}

const same = (one: Content | null, other: Content | null) =>
  one?.text === other?.text && one?.executable === other?.executable;

export class OpenFiles {
  private static readonly all = new WeakMap<Editing, OpenFiles>();

  current: string | null = null;
  conflict: Conflict | null = null;
  readonly files = shallowReactive(new Map<string, OpenFile>());
  private readonly server;

  /** They last as long as the workflow is open, whether or not their panel is shown. */
  static of(editing: Editing): OpenFiles {
    if (!this.all.has(editing)) this.all.set(editing, shallowReactive(new OpenFiles(editing)) as OpenFiles);
    return this.all.get(editing)!;
  }

  private constructor(private readonly editing: Editing) {
    this.server = folderOf(editing.name);
  }

  get paths(): string[] {
    const unsaved = [...this.files.keys()].filter((path) => this.isUnsaved(path));
    return [...new Set([...this.editing.saved.files.map((file) => file.path), ...unsaved])].sort();
  }

  isUnsaved(path: string): boolean {
    const file = this.files.get(path);
    return file !== undefined && !same(file, file.base);
  }

  /** Never replaces unsaved text. */
  async read(path: string): Promise<void> {
    const known = this.files.get(path);
    if (this.isUnsaved(path)) return;
    const content = await this.server.read(path, this.editing.saved);
    if (this.files.get(path) === known) this.take(path, content);
  }

  edit(path: string, change: Partial<OpenFile>): void {
    const file = this.files.get(path);
    if (file) this.put(path, { ...file, ...change });
  }

  /** Drops what was typed for `content`. */
  take(path: string, content: Content | null): void {
    this.put(path, content && { ...content, base: content });
  }

  async create(path: string, content: Content): Promise<void> {
    await this.editing.change(async () => {
      const now = await this.server.document();
      return now.files.some((file) => file.path === path) ? now : this.server.write(path, content, now.hash);
    });
    this.current = path;
  }

  /** Sets `conflict`, and writes nothing, if the server's file is no longer `expected`. */
  async save(path: string, expected = this.files.get(path)?.base ?? null): Promise<void> {
    const { text, executable } = this.files.get(path)!;
    const mine = { text, executable };
    await this.editing.change(async () => {
      const now = await this.server.document();
      const theirs = await this.server.read(path, now);
      if (!same(theirs, expected) && !same(theirs, mine)) {
        this.conflict = { path, theirs };
        return now;
      }
      const saved = await this.server.write(path, mine, now.hash);
      this.edit(path, { base: mine });
      this.conflict = null;
      return saved;
    });
  }

  /** A file that changed after it was read is left, and so is anything typed in it. Gives whether it is gone. */
  async remove(path: string): Promise<boolean> {
    let gone = false;
    await this.editing.change(async () => {
      const now = await this.server.document();
      const theirs = await this.server.read(path, now);
      gone = !theirs || same(theirs, this.files.get(path)?.base ?? null);
      if (gone) return theirs ? this.server.remove(path, now.hash) : now;
      if (this.isUnsaved(path)) this.conflict = { path, theirs };
      else this.take(path, theirs);
      return now;
    });
    if (gone) this.take(path, null);
    return gone;
  }

  private put(path: string, file: OpenFile | null): void {
    if (file) this.files.set(path, file);
    else this.files.delete(path);
    if (!file && this.current === path) this.current = null;
    this.editing.unsavedFiles = [...this.files.keys()].some((other) => this.isUnsaved(other));
  }
}

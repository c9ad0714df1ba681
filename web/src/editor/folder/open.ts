/** The files beside WORKFLOW.md that have been opened, each with the content that its edits began from. */

import { shallowReactive } from "vue";
import type { FileContent, FileEdit, Merged } from "../documents";

export const same = (one: FileContent, other?: FileContent): boolean =>
  one.text === other?.text && one.executable === other.executable;

export class OpenFiles {
  /** Undefined until it has been read, and null if it is not text. */
  private readonly files = shallowReactive(new Map<string, FileEdit | null | undefined>());

  get paths(): string[] {
    return [...this.files.keys()];
  }

  get edits(): FileEdit[] {
    return [...this.files.values()].filter((file): file is FileEdit => !!file && !same(file.mine, file.base));
  }

  has(path: string): boolean {
    return this.files.has(path);
  }

  get(path: string): FileContent | null | undefined {
    const file = this.files.get(path);
    return file && file.mine;
  }

  /** The next save reads it. */
  open(path: string): void {
    if (!this.has(path)) this.files.set(path, undefined);
  }

  edit(path: string, change: Partial<FileContent>): void {
    const file = this.files.get(path);
    if (file) this.files.set(path, { ...file, mine: { ...file.mine, ...change } });
  }

  resume(edits: FileEdit[]): void {
    this.files.clear();
    for (const edit of edits) this.files.set(edit.path, edit);
  }

  /** A file that was typed in meanwhile stays as it is, and its next save begins from what was `sent`. */
  receive(sent: FileEdit[], read: string[], { document, files }: Merged): void {
    for (const path of read) {
      const file = this.files.get(path);
      const base = sent.find((edit) => edit.path === path)?.mine ?? file?.base;
      const now = Object.hasOwn(files, path) ? files[path] : null;
      if (file && base && !same(file.mine, base)) this.files.set(path, { ...file, base });
      else if (now) this.files.set(path, { path, base: now, mine: now });
      else if (document.files.some((listed) => listed.path === path)) this.files.set(path, null);
      else this.files.delete(path);
    }
  }
}

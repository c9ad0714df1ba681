/** One file's patch, in git's format, as numbered lines. It may have been cut anywhere. */

import type { DiffLine } from "../ui/DiffLines.vue";
import { revealed } from "../workflow/revealed";

const KINDS: Record<string, DiffLine["kind"]> = { "+": "added", "-": "removed", " ": "same" };

export interface Modes {
  before?: string;
  after?: string;
}

/** `noNewline` is the remark for a last line that has no line break. */
export function linesOf(patch: string, noNewline: string): DiffLine[] {
  const start = patch.search(/(?<![^\n])@@ /);
  const rows = start < 0 ? [] : patch.slice(start).split("\n");
  const content = rows.filter((row) => row.charAt(0) in KINDS);
  // Where every line ends in CRLF that is the file's style. Where only some do, it may be the whole change.
  const allCrlf = content.every((row, index) => row.endsWith("\r") || index === content.length - 1);
  const plain = allCrlf && content.length > 1 && (content.at(-1)!.endsWith("\r") || rows.at(-2)?.startsWith("\\"));
  let [before, after] = [0, 0];
  return rows.flatMap((row): DiffLine[] => {
    const kind = KINDS[row.charAt(0)];
    if (kind) {
      const text = revealed(row.slice(1).replace(/\r$/, plain ? "" : "␍"));
      return [
        {
          kind,
          text,
          before: kind === "added" ? undefined : before++,
          after: kind === "removed" ? undefined : after++,
        },
      ];
    }
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(row);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    return row ? [{ kind: "remark", text: row.startsWith("\\") ? noNewline : revealed(row) }] : [];
  });
}

/** The modes that the header gives, such as "100755". They are the same on both sides unless the change set them. */
export function modesOf(patch: string): Modes {
  const header = patch.slice(0, 20_000).split("\n@@ ", 1)[0]!;
  const find = (pattern: RegExp) => pattern.exec(header)?.[1];
  const both = find(/\nindex \S+ (\d+)/);
  return {
    before: find(/\n(?:old|deleted file) mode (\d+)/) ?? both,
    after: find(/\nnew (?:file )?mode (\d+)/) ?? both,
  };
}

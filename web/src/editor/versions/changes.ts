/** Two texts as rows of lines, with the long unchanged stretches folded. */

import { diffArrays } from "diff";
import type { DiffLine } from "../../ui/DiffLines.vue";

export interface Stretch {
  lines: DiffLine[];
  folded: boolean;
}

const CONTEXT = 3;
const PATIENCE = 500;

const linesOf = (text: string): string[] => text.match(/[^\n]*\n|[^\n]+/g) ?? [];

/** Texts too unlike to compare in half a second count as replaced whole. */
export function stretchesOf(before: string, after: string): Stretch[] {
  const [old, fresh] = [linesOf(before), linesOf(after)];
  const changes = diffArrays(old, fresh, { timeout: PATIENCE }) ?? [
    { value: old, removed: true, added: false },
    { value: fresh, removed: false, added: true },
  ];
  const numbers = { before: 0, after: 0 };
  return changes.flatMap(({ value, added, removed }, index) => {
    const lines = value.map((text): DiffLine => ({
      kind: added ? "added" : removed ? "removed" : "same",
      text: text.replace(/\r?\n$/, ""),
      before: added ? undefined : ++numbers.before,
      after: removed ? undefined : ++numbers.after,
    }));
    const from = index === 0 ? 0 : CONTEXT;
    const to = lines.length - (index === changes.length - 1 ? 0 : CONTEXT);
    if (added || removed || to - from < 2) return [{ lines, folded: false }];
    return [
      { lines: lines.slice(0, from), folded: false },
      { lines: lines.slice(from, to), folded: true },
      { lines: lines.slice(to), folded: false },
    ];
  });
}

/** Such a difference can't be seen in the lines, so it has to be said. */
export function differInEndingsOnly(before: string, after: string): boolean {
  const plain = (text: string) => text.replace(/^\uFEFF|\r(?=\n)|\r?\n$/g, "");
  return before !== after && plain(before) === plain(after);
}

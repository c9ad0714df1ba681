/** CodeMirror knows one kind of line break and no byte order mark. A file keeps its own through these. */

import { diffArrays } from "diff";

export interface Edit {
  from: number;
  to: number;
  insert: string;
}

const BOM = "\uFEFF";
const PATIENCE = 100;

export const shownForm = (exact: string): string => exact.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");

function usualEnding(exact: string): string {
  return (exact.split("\r\n").length - 1) * 2 > exact.split("\n").length - 1 ? "\r\n" : "\n";
}

/** `edits` are in order, and count in the shown form. Only the text that they replace changes. */
export function applyEdits(exact: string, edits: Edit[]): string {
  const ending = usualEnding(exact);
  let at = exact.startsWith(BOM) ? 1 : 0;
  let shownAt = 0;
  const advance = (to: number) => {
    const start = at;
    for (; shownAt < to; shownAt++) at += exact[at] === "\r" && exact[at + 1] === "\n" ? 2 : 1;
    return exact.slice(start, at);
  };
  const parts = [exact.slice(0, at)];
  for (const { from, to, insert } of edits) {
    parts.push(advance(from), insert.replaceAll("\n", ending));
    advance(to);
  }
  // A lone CR and an LF that come to meet are two breaks, and must not read as one.
  return [...parts, exact.slice(at)].reduce((text, part) =>
    part.startsWith("\n") && text.endsWith("\r") ? `${text}\n${part}` : text + part,
  );
}

/** Small edits that turn one text into the other, so that a caret between them stays where it is. */
export function editsBetween(before: string, after: string): Edit[] {
  const changes = diffArrays(before.split(/(?<=\n)/), after.split(/(?<=\n)/), { timeout: PATIENCE });
  if (!changes) return [narrowed(before, { from: 0, to: before.length, insert: after })];
  const edits: Edit[] = [];
  let at = 0;
  for (const { value, added, removed } of changes) {
    const text = value.join("");
    if (added || removed) {
      if (edits.at(-1)?.to !== at) edits.push({ from: at, to: at, insert: "" });
      const edit = edits.at(-1)!;
      if (added) edit.insert += text;
      else edit.to += text.length;
    }
    if (!added) at += text.length;
  }
  return edits.map((edit) => narrowed(before, edit));
}

function narrowed(before: string, { from, to, insert }: Edit): Edit {
  const most = Math.min(to - from, insert.length);
  let [head, tail] = [0, 0];
  while (head < most && before[from + head] === insert[head]) head++;
  while (head + tail < most && before[to - tail - 1] === insert[insert.length - tail - 1]) tail++;
  return { from: from + head, to: to - tail, insert: insert.slice(head, insert.length - tail) };
}

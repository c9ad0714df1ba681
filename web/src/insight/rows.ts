import type { Span } from "./api";

export interface Row {
  span: Span;
  depth: number;
}

/** The stretch of time that is drawn, in Unix seconds. */
export interface Range {
  from: number;
  to: number;
}

/** Each span under its parent, and those of one parent in the order in which they began. */
export function rowsOf(spans: readonly Span[]): Row[] {
  const children = new Map<string | null, Span[]>();
  for (const span of spans) {
    if (!children.has(span.parent)) children.set(span.parent, []);
    children.get(span.parent)!.push(span);
  }
  const under = (parent: string | null, depth: number): Row[] =>
    (children.get(parent) ?? [])
      .sort((one, other) => one.started_at - other.started_at)
      .flatMap((span) => [{ span, depth }, ...under(span.id, depth + 1)]);
  return under(null, 0);
}

/** Where a span's bar lies, in percent of the range; null if it lies outside. */
export function barOf(span: Span, { from, to }: Range, now: number): { left: number; width: number } | null {
  const end = span.ended_at ?? Math.max(now, span.started_at);
  if (end < from || span.started_at > to) return null;
  const percent = (at: number) => (100 * (Math.min(Math.max(at, from), to) - from)) / (to - from || 1);
  return { left: percent(span.started_at), width: percent(end) - percent(span.started_at) };
}

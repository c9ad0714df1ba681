/** One visit to a stage that the engine does, as its events tell it. */

import type { Event, EventOf, Progress, Schemas, Values } from "../api/types";
import { grouped } from "../ui/grouped";

export interface Visit {
  /** Empty if it was skipped. */
  id: string;
  /** Of its first event. */
  seq: number;
  stage: string;
  name: string;
  /** Empty if its start has not been loaded, or if it was skipped and never started. */
  kind: string;
  /** The branches, passes, items and called workflows that it lies in, the outermost first. */
  within: Schemas["Track"][];
  thread: string | null;
  values: Values;
  state: Schemas["ActiveVisit"]["state"];
  /** As the server counts them. */
  retries?: number;
  parent?: Visit;
  children: Visit[];
  /** What its agent said and did, and what its gate made of that. */
  events: Event[];
  errors: Progress<"errored">[];
  /** What its own command or tool did to the files, in its last try. */
  changed?: EventOf<"files_changed">;
  routed?: Progress<"routed">;
  effect?: Progress<"effect_started" | "effect_reused">;
  finished?: Progress<"finished">;
  /** The revision in which it finished. */
  run?: string | null;
  /** An earlier revision did it. */
  reused?: boolean;
  /** Feedback has made a later revision, or, for a report, its stage has run again. */
  superseded?: boolean;
  /** Its answer is a message of the chat. */
  shared?: boolean;
  /** Two of its tracks have run at once. */
  concurrent?: boolean;
  /** A chat stage has run within it, so from there on its stages stand in the chat, in their order. */
  opened?: boolean;
}

export const isContainer = (kind: string): boolean => ["parallel", "loop", "workflow"].includes(kind);

export const isLive = ({ state }: Visit): boolean => state === "running" || state === "waiting";

/** A thread is named `agent:NAME:ID`. */
export const agentOf = ({ thread }: Visit): string | undefined => thread?.match(/^agent:([^:]*):/)?.[1];

export const within = (visit: Visit, wanted: (inner: Visit) => boolean): boolean =>
  wanted(visit) || visit.children.some((child) => within(child, wanted));

export const ancestorsOf = ({ parent }: Visit): Visit[] => (parent ? [parent, ...ancestorsOf(parent)] : []);

/** The number of its branch, item or pass within its parent. */
export const trackOf = ({ within }: Visit): number => within.at(-1)?.number ?? 0;

/** Each branch, item or pass, by its number: one that a revision redoes begins last, and keeps its place. */
export const tracksOf = ({ children }: Visit): Visit[][] =>
  [...grouped(children, trackOf).values()].sort((one, other) => trackOf(one[0]!) - trackOf(other[0]!));

const isRoutine = ({ kind, state, errors }: Visit) =>
  !errors.length && (state === "skipped" || (state === "done" && (kind === "set" || kind === "switch")));

/** Each row is one visit, or three or more in a row that only steered. */
export function rowsOf(visits: Visit[]): Visit[][] {
  const rows: Visit[][] = [];
  for (const visit of visits) {
    const last = rows.at(-1);
    if (last && isRoutine(last[0]!) && isRoutine(visit)) last.push(visit);
    else rows.push([visit]);
  }
  return rows.flatMap((row) => (row.length === 2 ? row.map((visit) => [visit]) : [row]));
}

/** The `count` that rank highest, in their own order. Among equals, the earlier win. */
export function foremost<Item>(items: Item[], count: number, rank: (item: Item, index: number) => number): Item[] {
  if (items.length <= count) return items;
  const ranks = items.map(rank);
  const order = [...items.keys()].sort((one, other) => ranks[other]! - ranks[one]!);
  const kept = new Set(order.slice(0, count));
  return items.filter((_, index) => kept.has(index));
}

/** What the user has typed for each agent. It stays in the browser until it is saved or discarded. */

import { newKey } from "../api/client";
import type { Row } from "../forms/rows";
import { same, type Values } from "../forms/values";
import type { AgentDocument } from "./api";

export interface Work {
  id: string;
  /** Its editor is on show. */
  open: boolean;
  /** As last read or saved. A new agent's has no name. */
  saved: AgentDocument;
  name: string;
  /** Null while only the source can be edited. */
  agent: Values | null;
  source: string;
  /** Rows of the form that `agent` can't hold yet. */
  rows: Record<string, Row[] | undefined>;
  trial: { task: string; output?: unknown };
}

export const NO_AGENT: AgentDocument = { name: "", source: "", agent: {}, hash: null, version: null, problems: [] };

/** The parts of a work that stand for a document with no changes. */
export const unchanged = (saved: AgentDocument) => ({
  saved,
  name: saved.name,
  agent: saved.agent,
  source: saved.source,
  rows: {},
});

export const workOn = (saved: AgentDocument): Work => ({
  id: newKey(),
  open: false,
  trial: { task: "" },
  ...unchanged(saved),
});

/** As a new agent that is not saved yet. */
export const copyOf = ({ name, agent, source, rows }: Work): Work => ({
  ...workOn(NO_AGENT),
  name: `${name}-copy`,
  agent,
  source,
  rows,
});

export const isDirty = ({ saved, name, agent, source, rows }: Work): boolean =>
  name !== saved.name || source !== saved.source || !same(agent, saved.agent) || Object.values(rows).some(Boolean);

export const changedKeys = (before: Values, after: Values): string[] =>
  Object.keys({ ...before, ...after }).filter((key) => !same(before[key], after[key]));

/** Theirs, with every key that the user changed. */
export function merged(base: Values, mine: Values, theirs: Values): Values {
  const entries = changedKeys(base, mine).map((key) => [key, mine[key]]);
  return Object.fromEntries(
    Object.entries({ ...theirs, ...Object.fromEntries(entries) }).filter(([, value]) => value !== undefined),
  );
}

import { ask } from "../api/client";
import type { Problem, WorkflowData } from "../canvas/types";

export interface Reading {
  source: string;
  /** Null if the YAML is broken. */
  workflow: WorkflowData | null;
  dialect: "stages" | "nodes";
  problems: Problem[];
}

export interface Document extends Reading {
  name: string;
  origin: "built-in" | "user" | "workspace";
  hash: string;
  draft: boolean;
  published: boolean;
  stale: boolean;
  version: number | null;
  files: { path: string; size: number; executable: boolean }[];
}

const at = (name: string) => `/workflows/${encodeURIComponent(name)}`;

export const documents = {
  read: (name: string) => ask<Document>("GET", at(name)),
  /** With `workflow`, that is first written into `source`. */
  validate: (name: string, source: string, workflow?: WorkflowData) =>
    ask<Reading>("POST", "/workflow/validate", { body: { name, source, workflow } }),
  save: (name: string, source: string, hash: string) =>
    ask<Document>("PUT", at(name), { body: { source, hash, draft: true } }),
  publish: (name: string, body: { hash: string; note: string; overwrite: boolean }) =>
    ask<Document>("POST", `${at(name)}/versions`, { body }),
  discard: async (name: string, hash: string) =>
    (await ask<{ document: Document | null }>("DELETE", `${at(name)}/draft`, { query: { hash } })).document,
  published: (name: string) => ask<Document>("GET", at(name), { query: { published: "true" } }),
  exportUrl: (name: string) => `/api${at(name)}/export`,
};

import { ask } from "../api/client";
import type { Schemas } from "../api/types";
import type { WorkflowData } from "../canvas/types";

export type Document = Schemas["Document"];
export type Reading = Pick<Document, "source" | "workflow" | "dialect" | "problems">;
export type FileContent = Schemas["FileContent"];
export type FileEdit = Schemas["FileEdit"];
export type Merged = Schemas["Merged"];
export type Overlap = Schemas["Overlap"];

/** Where an open workflow is saved: a draft of the library, or a plan's candidate. */
export function keeperAt(path: string) {
  return {
    path,
    merge: (body: Schemas["Edits"]) => ask<Merged>("POST", `${path}/edits`, { body }),
    overlap: (edits: FileEdit[]) => ask<Overlap>("POST", `${path}/overlap`, { body: { edits } }),
  };
}

export type Keeper = ReturnType<typeof keeperAt>;

const at = (name: string) => `/workflows/${encodeURIComponent(name)}`;

export const documents = {
  read: (name: string) => ask<Document>("GET", at(name)),
  /** With `workflow`, that is first written into `source`. */
  validate: (name: string, source: string, workflow?: WorkflowData) =>
    ask<Schemas["Validated"]>("POST", "/workflow/validate", { body: { name, source, workflow } }),
  keeper: (name: string) => keeperAt(`${at(name)}/draft`),
  rescue: (name: string, body: Schemas["Rescue"]) => ask<Document>("POST", `${at(name)}/draft/copy`, { body }),
  addFile: (name: string, path: string, body: Schemas["FileSaving"]) =>
    ask<Document>("PUT", `${at(name)}/file`, { query: { path }, body }),
  removeFile: (name: string, path: string, hash: string) =>
    ask<Document>("DELETE", `${at(name)}/file`, { query: { path, hash } }),
  publish: (name: string, body: Schemas["Publishing"]) => ask<Document>("POST", `${at(name)}/versions`, { body }),
  discard: async (name: string, hash: string) =>
    (await ask<Schemas["Discarded"]>("DELETE", `${at(name)}/draft`, { query: { hash } })).document,
};

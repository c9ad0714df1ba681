import { ask } from "../api/client";
import type { Schemas } from "../api/types";
import type { WorkflowData } from "../canvas/types";

export type Document = Schemas["Document"];
export type Reading = Pick<Document, "source" | "workflow" | "dialect" | "problems">;

/** Where an open workflow is read from and saved to, if that is not the library. */
export interface Keeper {
  read(): Promise<Document>;
  save(source: string, hash: string): Promise<Document>;
}

const at = (name: string) => `/workflows/${encodeURIComponent(name)}`;

export const documents = {
  read: (name: string) => ask<Document>("GET", at(name)),
  /** With `workflow`, that is first written into `source`. */
  validate: (name: string, source: string, workflow?: WorkflowData) =>
    ask<Schemas["Validated"]>("POST", "/workflow/validate", { body: { name, source, workflow } }),
  save: (name: string, source: string, hash: string) =>
    ask<Document>("PUT", at(name), { body: { source, hash, draft: true } }),
  publish: (name: string, body: Schemas["Publishing"]) => ask<Document>("POST", `${at(name)}/versions`, { body }),
  discard: async (name: string, hash: string) =>
    (await ask<Schemas["Discarded"]>("DELETE", `${at(name)}/draft`, { query: { hash } })).document,
  published: (name: string) => ask<Document>("GET", at(name), { query: { published: "true" } }),
  exportUrl: (name: string) => `/api${at(name)}/export`,
};

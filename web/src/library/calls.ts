import { ask } from "../api/client";
import type { ListedWorkflow, Schemas } from "../api/types";

export type Entry = ListedWorkflow & { published: boolean };
export type Broken = Schemas["BrokenWorkflow"];

const at = (name: string) => `/workflows/${encodeURIComponent(name)}`;

export const library = {
  async entries(): Promise<Entry[]> {
    const { workflows, drafts } = await ask<Schemas["Workflows"]>("GET", "/workflows");
    return [
      ...workflows.map((workflow) => ({ ...workflow, published: true })),
      ...drafts.map((draft) => ({ ...draft, published: false })),
    ].sort((one, other) => one.name.localeCompare(other.name));
  },
  create: (name: string, copy_of?: string) => ask("POST", "/workflows", { body: { name, copy_of } }),
  remove: (name: string) => ask("DELETE", at(name)),
  /** What publishing the source would break or, with null, deleting the workflow. */
  breakage: async (name: string, source: string | null) =>
    (await ask<Schemas["Breakage"]>("POST", "/workflow/breakage", { body: { name, source } })).workflows,
};

import { ask } from "../api/client";
import type { ListedWorkflow, Schemas } from "../api/types";

export type Entry = ListedWorkflow & { published: boolean };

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
  exportUrl: (name: string) => `/api${at(name)}/export`,
};

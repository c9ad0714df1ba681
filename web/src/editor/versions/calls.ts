import { ask } from "../../api/client";
import type { Schemas } from "../../api/types";

export type ChangedFile = Schemas["ChangedFile"];
/** A version's number, the hash of replaced work, "published" or "draft". */
export type Side = number | string;

const at = (name: string) => `/workflows/${encodeURIComponent(name)}`;

export const versionsOf = (name: string) => ask<Schemas["WorkflowVersions"]>("GET", `${at(name)}/versions`);

export const compare = async (name: string, from: Side, to: Side): Promise<ChangedFile[]> =>
  (await ask<Schemas["Difference"]>("GET", `${at(name)}/diff`, { query: { from, to } })).files;

export const restore = (name: string, side: Side, hash: string): Promise<Schemas["Document"]> =>
  ask("POST", `${at(name)}/versions/${side}/restore`, { body: { hash } });

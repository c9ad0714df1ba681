import { ask } from "../../api/client";
import type { Schemas } from "../../api/types";

export type Version = Schemas["WorkflowVersion"];
export type ChangedFile = Schemas["ChangedFile"];
export type Side = number | "published" | "draft";

const at = (name: string) => `/workflows/${encodeURIComponent(name)}`;

export const versionsOf = async (name: string): Promise<Version[]> =>
  (await ask<Schemas["WorkflowVersions"]>("GET", `${at(name)}/versions`)).versions;

export const compare = async (name: string, from: Side, to: Side): Promise<ChangedFile[]> =>
  (await ask<Schemas["Difference"]>("GET", `${at(name)}/diff`, { query: { from, to } })).files;

export const restore = (name: string, number: number, hash: string): Promise<Schemas["Document"]> =>
  ask("POST", `${at(name)}/versions/${number}/restore`, { body: { hash } });

import { ask } from "../api/client";
import type { Schemas, Snapshot, Values } from "../api/types";
import type { Document, Keeper } from "../editor/documents";

export type Plan = Schemas["Plan"];
export type Candidate = Schemas["Candidate"];

const at = (id: string) => `/plans/${encodeURIComponent(id)}`;

export const plans = {
  read: (id: string) => ask<Plan>("GET", at(id)),
  confirm: (id: string, candidate: string, inputs: Values) =>
    ask<Snapshot>("POST", `${at(id)}/confirm`, { body: { candidate, inputs } }),
  save: (id: string, candidate: string, name: string) => ask("POST", `${at(id)}/save`, { body: { candidate, name } }),
};

export function keeperOf(id: string, candidate: string): Keeper {
  const path = `${at(id)}/candidates/${encodeURIComponent(candidate)}`;
  return {
    read: () => ask<Document>("GET", path),
    save: (source, hash) => ask<Document>("PUT", path, { body: { source, hash } }),
  };
}

import { ask } from "../api/client";
import type { Schemas, Snapshot, Values } from "../api/types";
import { type Document, keeperAt } from "../editor/documents";

export type Plan = Schemas["Plan"];
export type Candidate = Schemas["Candidate"];

const at = (id: string) => `/plans/${encodeURIComponent(id)}`;
const candidateAt = (id: string, candidate: string) => `${at(id)}/candidates/${encodeURIComponent(candidate)}`;

export const plans = {
  read: (id: string) => ask<Plan>("GET", at(id)),
  candidate: (id: string, candidate: string) => ask<Document>("GET", candidateAt(id, candidate)),
  confirm: (id: string, candidate: string, inputs: Values) =>
    ask<Snapshot>("POST", `${at(id)}/confirm`, { body: { candidate, inputs } }),
  save: (id: string, candidate: string, name: string) => ask("POST", `${at(id)}/save`, { body: { candidate, name } }),
};

export const keeperOf = (id: string, candidate: string) => keeperAt(candidateAt(id, candidate));

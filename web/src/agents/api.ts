import { ask } from "../api/client";
import type { Schemas } from "../api/types";

export type AgentDocument = Schemas["AgentDocument"];
export type AgentText = Schemas["AgentText"];

const at = (name: string) => `/agents/${encodeURIComponent(name)}`;

export const agentsApi = {
  list: async () => (await ask<Schemas["Agents"]>("GET", "/agents")).agents,
  uses: async () => new Map(Object.entries((await ask<Schemas["AgentUses"]>("GET", "/agent-uses")).uses)),
  templates: async () => (await ask<Schemas["AgentTemplates"]>("GET", "/agent-templates")).templates,
  open: (name: string) => ask<AgentDocument>("GET", at(name)),
  save: (name: string, body: Schemas["AgentChange"]) => ask<AgentDocument>("PUT", at(name), { body }),
  remove: (name: string, hash: string) => ask("DELETE", at(name), { query: { hash } }),
  history: async (name: string) => (await ask<Schemas["AgentHistory"]>("GET", `${at(name)}/history`)).earlier,
  validate: (body: AgentText) => ask<Schemas["AgentProblems"]>("POST", "/agent/validate", { body }),
  /** What saving this text would break or, with null, deleting the agent. */
  breakage: async (name: string, text: AgentText | null) =>
    (await ask<Schemas["Breakage"]>("POST", "/agent/breakage", { body: { name, text } })).workflows,
  try: (body: Schemas["NewAgentTrial"], signal: AbortSignal) =>
    ask<Schemas["AgentTrial"]>("POST", "/agent/try", { body, signal }),
};

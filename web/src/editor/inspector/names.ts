import { shallowReactive } from "vue";
import { api, ask } from "../../api/client";
import type { Schemas } from "../../api/types";

export interface LibraryNames {
  agents: string[];
  workflows: string[];
}

const referencesTo = ({ name, version, versions }: Schemas["ListedAgent"]) => [
  ...(version === null ? [] : [name]),
  ...versions.toReversed().map((number) => `${name}@${number}`),
];

/** Only for offering choices, so a form works on without them. */
export function useLibraryNames(): LibraryNames {
  const names = shallowReactive<LibraryNames>({ agents: [], workflows: [] });
  void Promise.allSettled([
    ask<Schemas["Agents"]>("GET", "/agents").then(({ agents }) => (names.agents = agents.flatMap(referencesTo))),
    api.workflows(null).then((workflows) => (names.workflows = workflows.map(({ name }) => name))),
  ]);
  return names;
}

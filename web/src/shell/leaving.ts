/** A page that may hold unsaved work has a say before it is left. */

import { shallowReactive } from "vue";

const guards = shallowReactive(new Set<() => Promise<boolean>>());

/** Navigation within the app, Back included, waits for `ask` and stays put on false. Gives the guard's remover. */
export function guardLeaving(ask: () => Promise<boolean>): () => void {
  guards.add(ask);
  return () => void guards.delete(ask);
}

export const isGuarded = (): boolean => guards.size > 0;

export async function mayLeave(): Promise<boolean> {
  for (const ask of [...guards]) if (!(await ask())) return false;
  return true;
}

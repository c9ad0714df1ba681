import { reactive, watch } from "vue";
import { session } from "../api/client";
import type { Request, Values } from "../api/types";

export interface Typed {
  text: string;
  /** As text, which the server converts. */
  fields: Map<string, string>;
  editing: boolean;
}

/** Outlasts a card, so that a look at another conversation loses nothing. It may hold secrets, so it is never stored. */
const kept = new Map<string, Typed>();
watch(session, () => kept.clear());

export function typedFor(id: string): Typed {
  if (!kept.has(id)) kept.set(id, reactive({ text: "", fields: new Map(), editing: false }));
  return kept.get(id)!;
}

export const forget = (id: string): boolean => kept.delete(id);

export const asText = (value: unknown): string =>
  typeof value === "string" ? value : value == null ? "" : JSON.stringify(value, null, 2);

/** A form leaves out what is empty, so that defaults apply. An edit leaves out what is as it was, which keeps its type. */
export function fieldsToSend({ kind, values }: Request, { fields }: Typed): Values {
  return Object.fromEntries(
    [...fields].filter(([name, text]) => text !== (kind === "form" ? "" : asText(values[name]))),
  );
}

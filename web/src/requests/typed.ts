import type { Request, Values } from "../api/types";

/** What is typed in a request's card. It may be stored as a draft, since a request has no secret fields. */
export interface Typed {
  /** The request in a line, for when its card has gone. */
  subject: string;
  text: string;
  /** As text, which the server converts. */
  fields: [name: string, text: string][];
  editing: boolean;
}

export const asText = (value: unknown): string =>
  typeof value === "string" ? value : value == null ? "" : JSON.stringify(value, null, 2);

/** An approval's fields start from its values, and a form's from the answer that it had before. */
function atFirst({ kind, values, prefill }: Request): Map<string, string> {
  return new Map(Object.entries(kind === "form" ? prefill : values).map(([name, value]) => [name, asText(value)]));
}

export const fieldsShown = (request: Request, { fields }: Typed): Map<string, string> =>
  new Map([...atFirst(request), ...fields]);

/** A form leaves out what is empty, so that defaults apply. An edit leaves out what is as it was, which keeps its type. */
export function fieldsToSend(request: Request, typed: Typed): Values {
  const before = request.kind === "form" ? undefined : atFirst(request);
  return Object.fromEntries(
    [...fieldsShown(request, typed)].filter(([name, text]) => text !== (before?.get(name) ?? "")),
  );
}

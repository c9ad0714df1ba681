import type { Entry } from "./calls";

const STATES = {
  problems: (entry: Entry) => entry.problems.length > 0,
  drafts: (entry: Entry) => entry.draft || !entry.published,
};

/** An empty part lets everything through. */
export interface Filter {
  search: string;
  source: Entry["source"] | "";
  state: keyof typeof STATES | "";
  tags: string[];
}

export const noFilter = (): Filter => ({ search: "", source: "", state: "", tags: [] });

/** Every word and every tag must be found. */
export function matches(entry: Entry, { search, source, state, tags }: Filter): boolean {
  const text = [entry.name, entry.description, ...entry.tags].join("\n").toLowerCase();
  const words = search.toLowerCase().split(/\s+/);
  return (
    words.every((word) => text.includes(word)) &&
    tags.every((tag) => entry.tags.includes(tag)) &&
    (!source || entry.source === source) &&
    (!state || STATES[state](entry))
  );
}

export function nameForCopy(name: string, taken: string[]): string {
  let copy = `${name}-copy`;
  for (let number = 2; taken.includes(copy); number++) copy = `${name}-copy-${number}`;
  return copy;
}

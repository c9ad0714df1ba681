import { same } from "./values";

/** How a value is typed into a box. Any text reads as some value, so the validator sees all that was typed. */
export interface Notation {
  write(value: unknown): string;
  read(text: string): unknown;
}

const NUMBER = /^\s*[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?\s*$/i;

export const asText: Notation = {
  write: (value) => (value == null ? "" : typeof value === "string" ? value : JSON.stringify(value)),
  read: (text) => text || undefined,
};

export const asNumber: Notation = {
  write: asText.write,
  read: (text) => (NUMBER.test(text) && Number.isFinite(Number(text)) ? Number(text) : text.trim() || undefined),
};

/** What is not JSON is text, as in the file. */
export const asJson: Notation = {
  write: (value) => (typeof value === "string" && asJson.read(value) === value ? value : (JSON.stringify(value) ?? "")),
  read(text) {
    try {
      return JSON.parse(text, (_, value) => (value === Infinity || value === -Infinity ? text : value));
    } catch {
      return text || undefined;
    }
  },
};

/** Whether the text still stands for the value, give or take the white space that a file does not keep. */
export function standsFor(notation: Notation, text: string, value: unknown): boolean {
  const plain = (it: unknown) => (typeof it === "string" ? it.trim() : (it ?? ""));
  return same(plain(notation.read(text)), plain(value));
}

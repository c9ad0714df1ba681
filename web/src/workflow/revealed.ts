/** Spells out the characters that hide or reorder text, so that a command reads as it would run. */
export const revealed = (text: string): string =>
  text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`);

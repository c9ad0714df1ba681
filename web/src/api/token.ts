/** The token is kept in the browser's storage, which belongs to one port of one host. A cookie would go to all ports. */

import { recall, remember } from "../ui/stored";

const KEPT_MS = 30 * 24 * 3600 * 1000;

/** For this page alone, where the storage is blocked or full. */
let unstored: string | null = null;

/** Read anew each time, so that signing in or out in one tab holds for the others. */
export function currentToken(): string | null {
  if (Number(recall("token.until")) < Date.now()) remember("token", null);
  return unstored ?? recall("token");
}

/** Null signs the browser out. */
export function keepToken(token: string | null): void {
  remember("token.until", token && String(Date.now() + KEPT_MS));
  remember("token", token);
  unstored = recall("token") === token ? null : token;
}

/** A header holds bytes, and no control characters. */
export const asHeader = (token: string): string =>
  Array.from(new TextEncoder().encode(token), (byte) => (byte < 32 ? "?" : String.fromCharCode(byte))).join("");

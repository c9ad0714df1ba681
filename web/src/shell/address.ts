/** The routes live in the fragment: `#/` is a new chat, `#/c/ID` a conversation, and `#/inbox` the inbox. */

export const INBOX = "#/inbox";

export const linkTo = (id: string | null): string => (id ? `#/c/${id}` : "#/");

export const addressedId = (): string | null => location.hash.match(/^#\/c\/([\w-]+)$/)?.[1] ?? null;

/** Removes the token from the address, so that it is not bookmarked or shared with it. */
export function takeToken(): string | null {
  const inFragment = new URLSearchParams(location.hash.slice(1)).get("token");
  const token = inFragment ?? new URLSearchParams(location.search).get("token");
  if (token !== null) history.replaceState(null, "", location.pathname + (inFragment === null ? location.hash : "#/"));
  return token;
}

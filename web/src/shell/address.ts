/**
 * The routes live in the fragment: `#/` is a new chat, `#/c/ID` a conversation, `#/w/NAME` a workflow's editor,
 * `#/p/PLAN/CANDIDATE` a candidate's, and `#/runs/ID` a run's timeline. A page may keep its filters after a `?`.
 */

export const INBOX = "#/inbox";
export const LIBRARY = "#/library";
export const AGENTS = "#/agents";
export const RUNS = "#/runs";

export const pathOf = (address: string): string => address.split("?", 1)[0]!;

export const linkTo = (id: string | null): string => (id ? `#/c/${id}` : "#/");

export const linkToWorkflow = (name: string): string => `#/w/${encodeURIComponent(name)}`;

export const linkToCandidate = (plan: string, candidate: string): string => `#/p/${plan}/${candidate}`;

export const addressedCandidate = (address: string): Record<string, string> | undefined =>
  address.match(/^#\/p\/(?<plan>[\w-]+)\/(?<candidate>[\w-]+)$/)?.groups;

export const addressedRun = (address: string): string | undefined => address.match(/^#\/runs\/(\w+)$/)?.[1];

export const addressedId = (address: string): string | null => address.match(/^#\/c\/([\w-]+)$/)?.[1] ?? null;

export function addressedWorkflow(address: string): string | null {
  const written = address.match(/^#\/w\/(.+)$/)?.[1] ?? null;
  try {
    return written && decodeURIComponent(written);
  } catch {
    return written;
  }
}

/** Removes the token from the address, so that it is not bookmarked or shared with it. */
export function takeToken(): string | null {
  const inFragment = new URLSearchParams(location.hash.slice(1)).get("token");
  const token = inFragment ?? new URLSearchParams(location.search).get("token");
  const rest = location.pathname + (inFragment === null ? location.hash : "#/");
  if (token !== null) history.replaceState(history.state, "", rest);
  return token;
}

/** Where the server sends a download that was opened in a tab of its own. It is removed, so a reload won't repeat it. */
export function takeDownload(): string | null {
  const wanted = new URLSearchParams(location.hash.slice(1)).get("download");
  if (wanted !== null) history.replaceState(history.state, "", `${location.pathname}#/`);
  return wanted;
}

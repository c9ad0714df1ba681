import { shallowRef } from "vue";
import { t } from "./messages";
import { asHeader, currentToken, keepToken } from "./token";
import type { ModelChoice, ModelStatus, Poll, Reply, Schemas, Session, Snapshot } from "./types";

/** `status` is 0, and `code` is "offline", if no answer came. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
    readonly fields: Record<string, string> | null = null,
  ) {
    super(message);
  }
}

export const reasonOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** Null until signed in, and again as soon as the server refuses the token. */
export const session = shallowRef<Session | null>(null);

/** `crypto.randomUUID` is missing on plain HTTP beyond localhost. */
export const newKey = (): string => crypto.getRandomValues(new Uint32Array(4)).join("-");

interface Options {
  query?: Record<string, string | number | null | undefined>;
  body?: unknown;
  key?: string;
  etag?: string | null;
  signal?: AbortSignal;
  /** In place of the one that the browser is signed in with. */
  token?: string;
}

/** `body` is null if the ETag still holds. */
export interface Tagged<Body> {
  body: Body | null;
  etag: string | null;
}

/** Throws an `ApiError` unless the answer is a success or a 304. */
export async function send<Read>(
  method: string,
  url: string,
  options: Options,
  read: (response: Response) => Promise<Read>,
): Promise<[Response, Read]> {
  const { body, key, etag, signal, token = currentToken() } = options;
  const headers = new Headers();
  if (token) headers.set("Handrail-Token", asHeader(token));
  if (body !== undefined) headers.set("Content-Type", "application/json");
  if (key) headers.set("Idempotency-Key", key);
  if (etag) headers.set("If-None-Match", etag);
  let response: Response, text: string;
  try {
    response = await fetch(url, { method, headers, signal, body: JSON.stringify(body), cache: "no-store" });
    if (response.ok || response.status === 304) return [response, await read(response)];
    text = await response.text();
  } catch {
    throw new ApiError(0, "offline", t.offline);
  }
  if (response.status === 401) session.value = null;
  throw refusal(response.status, text);
}

export async function exchange<Body>(method: string, path: string, options: Options): Promise<Tagged<Body>> {
  const { query = {}, etag = null } = options;
  const pairs = Object.entries(query).flatMap(([name, value]) => (value == null ? [] : [[name, String(value)]]));
  const url = `/api${path}${pairs.length ? `?${new URLSearchParams(pairs)}` : ""}`;
  const [response, text] = await send(method, url, options, (answer) => answer.text());
  if (response.status === 304) return { body: null, etag };
  return { body: JSON.parse(text), etag: response.headers.get("ETag") };
}

function refusal(status: number, text: string): ApiError {
  try {
    const { code, message, fields } = JSON.parse(text).error;
    return new ApiError(status, code, message, fields);
  } catch {
    // A proxy's error page, most likely.
    return new ApiError(status, "unexpected", t.unexpected(status));
  }
}

export async function ask<Body>(method: string, path: string, options: Options = {}): Promise<Body> {
  return (await exchange<Body>(method, path, options)).body as Body;
}

const at = (id: string) => `/conversations/${encodeURIComponent(id)}`;

export const api = {
  session: () => ask<Session>("GET", "/session"),
  async signIn(token: string) {
    const who = await ask<Session>("GET", "/session", { token });
    keepToken(token);
    return who;
  },
  signOut: () => keepToken(null),

  conversations: (query: { q: string; offset: number; limit: number }, etag?: string | null) =>
    exchange<Schemas["Conversations"]>("GET", "/conversations", { query, etag }),
  create: (key: string, worktree: boolean) =>
    ask<Schemas["Created"]>("POST", "/conversations", { body: worktree ? { worktree } : {}, key }),
  workspace: (id: string | null) =>
    ask<Schemas["WorkspaceState"]>("GET", "/workspace", { query: { conversation_id: id } }),
  rename: (id: string, title: string) => ask("PATCH", at(id), { body: { title } }),
  remove: (id: string) => ask("DELETE", at(id)),
  exportUrl: (id: string) => `/api${at(id)}/export`,

  poll: (id: string, query: { after: number; wait: number; tail?: number }, etag: string | null, signal: AbortSignal) =>
    exchange<Poll>("GET", at(id), { query, etag, signal }),
  eventsBefore: async (id: string, before: number, limit: number) =>
    (await ask<Schemas["Events"]>("GET", `${at(id)}/events`, { query: { before, limit } })).events,
  send: (id: string, body: Schemas["NewMessage"], key: string) =>
    ask<Schemas["Accepted"]>("POST", `${at(id)}/messages`, { body, key }),
  stop: (id: string) => ask<Snapshot>("POST", `${at(id)}/stop`),
  retry: (id: string, seq: number) => ask<Schemas["Accepted"]>("POST", `${at(id)}/retry`, { body: { seq } }),
  inbox: (limit: number, etag: string | null) =>
    exchange<Schemas["Inbox"]>("GET", "/requests", { query: { limit }, etag }),
  answer: (requestId: string, body: Reply) =>
    ask<Schemas["AnswerResult"]>("POST", `/requests/${encodeURIComponent(requestId)}`, { body }),

  workflows: async (id: string | null) =>
    (await ask<Schemas["Workflows"]>("GET", "/workflows", { query: { conversation_id: id } })).workflows,
  activate: (body: Schemas["Activation"], key?: string) => ask<Snapshot>("POST", "/workflow/activate", { body, key }),

  model: () => ask<ModelStatus>("GET", "/model"),
  chooseModel: (body: ModelChoice, signal: AbortSignal) => ask<ModelStatus>("PUT", "/model", { body, signal }),
  cancelModel: () => ask<ModelStatus>("DELETE", "/model/try"),
};

/**
 * Half-typed text, kept in the browser's storage until it is sent. Never give it a key, a token or a password.
 *
 * A stored draft belongs to one user and one tab, so two tabs never write over each other. The drafts of a tab that
 * has closed go to the next tab that asks for them.
 */

import { effectScope, ref, watch, type Ref } from "vue";
import { newKey, session } from "../api/client";
import { dropFilesUnless } from "./draftFiles";
import { forgetAll, namesUnder, recall, remember } from "./stored";

const KEPT_MS = 14 * 24 * 3600 * 1000;
/** An open tab says so at every beat. One that has missed several has crashed. */
const BEAT_MS = 60_000;

/** `drop()` puts the initial value back. Call it once the server has the text. */
export type Draft<Value> = Ref<Value> & { drop(): void };

/** Drafts in use in this tab, by place. They outlive their components, as a send may. */
const held = new Map<string, { draft: Draft<unknown>; changed(): boolean; save(): void }>();
let user = "";
let tab = nameTab(false);

const prefixOf = (conversation: string) => `draft.${encodeURIComponent(conversation)}/`;

/** A stored draft is named CONVERSATION/USER/KEY/TAB. A page may outlive its session, so the last user counts. */
function shelfOf(conversation?: string | null): string {
  user = session.value?.user ?? user;
  return `${prefixOf(conversation ?? "")}${encodeURIComponent(user)}/`;
}

/**
 * A ref for JSON values, nested changes included. Nothing is stored while it equals `initial`.
 * With `conversation`, the key counts within that conversation, and the draft is deleted with it.
 */
export function useDraft<Value>(key: string, initial: Value, conversation?: string | null): Draft<Value> {
  const place = `${shelfOf(conversation)}${encodeURIComponent(key)}/`;
  const known = held.get(place);
  if (known?.changed()) return known.draft as Draft<Value>;

  const blank = JSON.stringify(initial);
  const draft = Object.assign(ref(load(place) ?? JSON.parse(blank)) as Ref<Value>, {
    drop: () => void (draft.value = JSON.parse(blank)),
  });
  const changed = () => JSON.stringify(draft.value) !== blank;
  const entry = { draft, changed, save };
  function save() {
    if (!held.has(place)) return;
    held.set(place, entry);
    remember(place + tab, changed() ? JSON.stringify({ at: Date.now(), value: draft.value }) : null);
  }
  held.set(place, entry);
  effectScope(true).run(() => watch(draft, save, { deep: true, flush: "sync" }));
  return draft;
}

/** Of one conversation, or all of them. */
export function forgetDrafts(conversation?: string): void {
  const prefix = conversation ? prefixOf(conversation) : "draft.";
  for (const place of held.keys()) if (place.startsWith(prefix)) held.delete(place);
  forgetAll(prefix);
  // Version 0.1.0 kept the message box under this name.
  forgetAll(`unsent.${conversation ?? ""}`);
  dropUnusedFiles();
}

const dropUnusedFiles = () => dropFilesUnless((id) => namesUnder("draft.").some((name) => recall(name)?.includes(id)));

function read(name: string): { at: number; value?: unknown } {
  try {
    const { at, value } = JSON.parse(recall(name) ?? "");
    return { at: Number(at) || 0, value };
  } catch {
    return { at: 0 };
  }
}

function load(place: string): unknown {
  if (recall(place + tab) === null) {
    const left = namesUnder(place).filter((name) => !isOpen(name.slice(place.length)));
    const [newest] = left.sort((one, other) => read(other).at - read(one).at);
    if (!newest) return undefined;
    const stored = recall(newest);
    remember(newest, null);
    remember(place + tab, stored);
  }
  return read(place + tab).value;
}

const isOpen = (other: string) => Number(recall(`tab.${other}`)) > Date.now() - 3 * BEAT_MS;
const beat = () => remember(`tab.${tab}`, String(Date.now()));

/** The name outlasts a reload. */
function nameTab(anew: boolean): string {
  try {
    if (anew || !sessionStorage.getItem("handrail.tab")) sessionStorage.setItem("handrail.tab", newKey());
    return sessionStorage.getItem("handrail.tab")!;
  } catch {
    return newKey();
  }
}

function onOtherTab({ key, newValue }: StorageEvent): void {
  if (key === "handrail.token" && newValue === null) held.clear();
  if (key !== `handrail.tab.${tab}` || newValue === null) return;
  // This tab was duplicated, and the copy has its name.
  tab = nameTab(true);
  beat();
  for (const { save } of held.values()) save();
}

if (typeof window !== "undefined") {
  for (const name of namesUnder("draft.")) if (read(name).at < Date.now() - KEPT_MS) remember(name, null);
  for (const name of namesUnder("tab.")) if (!isOpen(name.slice("tab.".length))) remember(name, null);
  dropUnusedFiles();
  beat();
  setInterval(beat, BEAT_MS);
  addEventListener("pageshow", beat);
  addEventListener("pagehide", () => remember(`tab.${tab}`, null));
  addEventListener("storage", onOtherTab);
}

/** Which of the Changes panel and the undo preview a conversation has open. Any part of the page can open them. */

import { shallowReactive } from "vue";
import type { Conversation } from "../chat/conversation";

/** A run, or one of its stages. With no run, the conversation. */
export interface Scope {
  runId: string | null;
  stage?: string;
}

export interface Screens {
  panel: Scope | null;
  undo: (Scope & { redo?: boolean }) | null;
}

const open = new WeakMap<Conversation, Screens>();

export function screensOf(conversation: Conversation): Screens {
  if (!open.has(conversation)) open.set(conversation, shallowReactive({ panel: null, undo: null }));
  return open.get(conversation)!;
}

export const defaultScope = ({ snapshot }: Conversation): Scope => ({ runId: snapshot?.run_id ?? null });

/** Opens what `/diff`, `/undo` or `/redo` asks for. False for any other text, which is the server's to read. */
export function openCommanded(conversation: Conversation, text: string): boolean {
  const [, verb, stage] =
    /^\s*\/(diff|undo|redo)(?:\s+(?:--(?:stage|to)\s+)?["']?([^\s"'-][^\s"']*)["']?)?\s*$/i.exec(text) ?? [];
  const command = verb?.toLowerCase();
  if (!command || !conversation.id || (command === "redo" && stage)) return false;
  const screens = screensOf(conversation);
  if (command === "diff") screens.panel = { ...defaultScope(conversation), stage };
  else screens.undo = { runId: null, stage, redo: command === "redo" };
  return true;
}

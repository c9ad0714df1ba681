import type { Conversation } from "../chat/conversation";
import { timelineOf } from "../engine/timeline";
import type { Visit } from "../engine/visits";

/** The conversation's latest run, if this finished visit is part of it. Only that run takes feedback. */
export function revisedBy(visit: Visit, conversation: Conversation): string | null {
  const stands = visit.finished && timelineOf(conversation).current.get(visit.id) === visit;
  return (stands && conversation.snapshot?.run_id) || null;
}

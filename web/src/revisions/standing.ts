import type { Conversation } from "../chat/conversation";
import { timelineOf } from "../engine/timeline";
import { ancestorsOf, type Visit } from "../engine/visits";

/** The conversation's latest run, if this finished visit is part of it. Only that run takes feedback. */
export function revisedBy(visit: Visit, conversation: Conversation): string | null {
  const stands = visit.finished && timelineOf(conversation).current.get(visit.id) === visit;
  return (stands && conversation.snapshot?.run_id) || null;
}

/** What `FeedbackButton` needs. Each item of a loop has a draft of its own. */
export function feedbackOn(visit: Visit, conversation: Conversation) {
  const inLoop = ancestorsOf(visit).some(({ kind }) => kind === "loop");
  const stage = visit.stage + (inLoop ? visit.within.map(({ number }) => `.${number}`).join("") : "");
  return {
    runId: revisedBy(visit, conversation),
    conversation: conversation.id,
    visit: visit.id,
    stage,
    name: visit.name,
  };
}

<script setup lang="ts">
import { computed } from "vue";
import type { Event, ToolResult } from "../api/types";
import { FilesUndone } from "../changes/lazy";
import { lazy } from "../ui/lazy";
import ServerText from "../ui/ServerText.vue";
import WorkflowEvent from "../workflow/WorkflowEvent.vue";
import type { Conversation } from "./conversation";
import { isCallShown, isOfWorkflow } from "./entries";
import MarkdownText from "./MarkdownText.vue";
import { t } from "./messages";
import ToolCall from "./ToolCall.vue";
import UserMessage from "./UserMessage.vue";

const PlanEntry = lazy(() => import("../plans/PlanEntry.vue"));

const props = defineProps<{ event: Event; results: Map<string, ToolResult>; conversation: Conversation }>();
const calls = computed(() =>
  (props.event.type === "reply" ? props.event.data.calls : [])
    .map((call) => ({ call, result: props.results.get(call.key) }))
    .filter(({ call, result }) => isCallShown(call, result)),
);
// Calls run in order, so only the first without a result can be running.
const running = computed(() => {
  const next = calls.value.find(({ result }) => !result);
  return next && props.conversation.busy && props.conversation.online ? next.call.key : null;
});
</script>

<template>
  <WorkflowEvent v-if="isOfWorkflow(event)" :event :conversation />
  <PlanEntry v-else-if="event.type === 'plan_started'" :id="event.data.plan_id" :conversation />
  <FilesUndone v-else-if="event.type === 'files_undone'" class="entry" :event />
  <div v-else-if="event.type === 'message' && event.data.speaker" class="reply entry">
    <strong class="speaker">{{ event.data.speaker }}</strong>
    <MarkdownText :text="event.data.text" />
  </div>
  <UserMessage
    v-else-if="event.type === 'message'"
    :text="event.data.text"
    :attachments="event.data.attachments"
    :mark="conversation.unread.includes(event.seq) ? 'unread' : undefined"
  />
  <template v-else-if="event.type === 'reply'">
    <div v-if="event.data.text.trim()" class="reply entry">
      <span class="sr-only">{{ t.agent }}</span>
      <MarkdownText :text="event.data.text" />
    </div>
    <p v-if="event.data.cut_off" class="note warn entry">{{ t.cutOff }}</p>
    <p v-else-if="!event.data.text.trim() && !event.data.calls.length" class="note warn entry">{{ t.emptyReply }}</p>
    <ToolCall
      v-for="{ call, result } in calls"
      :key="call.key"
      class="entry"
      :call
      :result
      :idle="call.key !== running"
    />
  </template>
  <ToolCall v-else-if="event.type === 'host_call'" class="entry" :call="event.data" :result="event.data" />
  <p
    v-else-if="event.type === 'notice'"
    class="note entry"
    :class="[event.data.level, { aligned: /\S {3}/.test(event.data.text) }]"
  >
    <ServerText :text="event.data.text" />
  </p>
  <details v-else-if="event.type === 'compacted'" class="compacted entry">
    <summary>{{ t.compacted }}</summary>
    <MarkdownText class="card" :text="event.data.summary" />
  </details>
  <template v-else-if="event.type === 'turn_ended' && event.data.reason !== 'finished'">
    <p v-if="event.data.reason === 'interrupted'" class="stopped muted entry">{{ t.interrupted }}</p>
    <p v-else class="note entry" :class="event.data.reason === 'error' ? 'error' : 'warn'">
      <strong>{{ t[event.data.reason] }}</strong> <ServerText :text="event.data.detail" />
    </p>
  </template>
</template>

<style scoped>
.reply,
.note,
.compacted {
  margin: 0.4rem 0;
}
.speaker {
  font-size: 0.8125rem;
  overflow-wrap: anywhere;
}
.aligned {
  font: 0.8125rem/1.55 var(--mono);
}
.stopped {
  margin: 0;
  font-size: 0.8125rem;
}
.compacted summary {
  display: flex;
  align-items: center;
  gap: 0.75rem;
  padding: 0.4rem 0;
  color: var(--muted);
  font-size: 0.8125rem;
  text-align: center;
}
.compacted summary::before,
.compacted summary::after {
  content: "";
  flex: 1;
  border-top: 1px dashed var(--border-strong);
}
</style>

<script setup lang="ts">
import { computed, watch } from "vue";
import { api } from "../api/client";
import { thenFocusComposer } from "../composer/focus";
import { useAttempt } from "../ui/attempt";
import ServerText from "../ui/ServerText.vue";
import { vSteady } from "../ui/steady";
import { steer } from "../workflow/steering";
import type { Conversation } from "./conversation";
import MarkdownText from "./MarkdownText.vue";
import { t } from "./messages";

const props = defineProps<{ conversation: Conversation }>();
const attempt = useAttempt();
const cutShort = computed(() => {
  const { busy, unfinished, waiting, trouble, host } = props.conversation;
  // A host holds its conversation only for a step at a time, and takes up what is unfinished itself.
  return !busy && Boolean(trouble || (unfinished && !waiting && !host));
});
const progress = computed(() => {
  const last = props.conversation.events.at(-1);
  return last?.type === "notice" ? last.data.progress : null;
});
const doing = computed(() => {
  if (progress.value) return t.checkpointing(progress.value[0], progress.value[1]);
  return props.conversation.snapshot?.active.some((visit) => visit.testing) ? t.testing : t.working;
});
const goOn = () => attempt.run(() => thenFocusComposer(steer("resume", props.conversation.snapshot!)));
const unanswered = computed(() => (props.conversation.busy ? null : props.conversation.unanswered));
const retry = (seq: number) =>
  attempt.run(() => thenFocusComposer(props.conversation.deliver((id) => api.retry(id, seq))));
watch(unanswered, () => (attempt.problem = ""));
</script>

<template>
  <MarkdownText v-if="conversation.drafts.main" class="draft" aria-busy="true" :text="conversation.drafts.main" />
  <div role="status">
    <p v-if="conversation.busy && conversation.online" class="working muted"><span class="spinner" />{{ doing }}</p>
    <div v-else-if="cutShort" class="note warn cut-short">
      <span
        ><strong>{{ t.cutShort }}</strong> <ServerText :text="attempt.problem || conversation.trouble"
      /></span>
      <button v-steady class="button small" :disabled="attempt.pending" @click="goOn">{{ t.goOn }}</button>
    </div>
    <div v-else-if="unanswered" class="again">
      <button v-steady class="button small" :disabled="attempt.pending" @click="retry(unanswered.seq)">
        {{ t.again[unanswered.cause] }}
      </button>
      <p v-if="attempt.problem" class="note error" role="alert"><ServerText :text="attempt.problem" /></p>
    </div>
  </div>
</template>

<style scoped>
.draft {
  margin: 0.4rem 0;
}
.working {
  display: flex;
  align-items: center;
  gap: 0.5rem;
  margin: 0.3rem 0;
  font-size: 0.8125rem;
}
.cut-short {
  display: flex;
  align-items: center;
  justify-content: space-between;
  gap: 0.75rem;
  margin: 0.4rem 0;
}
.again {
  display: grid;
  justify-items: start;
  gap: 0.5rem;
  margin: 0.4rem 0;
}
.button {
  flex: none;
}
</style>

<script setup lang="ts">
import type { Progress, StageOutline } from "../api/types";
import UserMessage from "../chat/UserMessage.vue";
import { t as workflow } from "../workflow/messages";
import { nameOf } from "../workflow/steps";
import { t } from "./messages";

defineProps<{ start: Progress<"started">; stages: StageOutline[] }>();
</script>

<template>
  <div v-if="start.feedback">
    <h2>{{ workflow.revision(start.revision) }} · {{ t.feedbackOn(nameOf(stages, start.feedback.stage)) }}</h2>
    <blockquote v-if="start.feedback.passage" class="muted" dir="auto">{{ start.feedback.passage }}</blockquote>
    <UserMessage :text="start.feedback.text" />
  </div>
</template>

<style scoped>
h2 {
  margin: 1rem 0 0;
  padding-top: 0.75rem;
  border-top: 1px solid var(--border);
  color: var(--accent);
  font-size: 0.8125rem;
  overflow-wrap: anywhere;
}
blockquote {
  margin: 0.5rem 0 0;
  padding-left: 0.75rem;
  border-left: 3px solid var(--border);
  font-size: 0.875rem;
  white-space: pre-wrap;
  overflow-wrap: anywhere;
}
</style>

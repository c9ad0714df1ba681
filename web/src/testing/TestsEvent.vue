<script setup lang="ts">
/** The test command that a run begins with, or a result of its tests. */
import type { EventData } from "../api/types";
import type { Conversation } from "../chat/conversation";
import EventFold from "../workflow/EventFold.vue";
import { revealed } from "../workflow/revealed";
import { nameOf } from "../workflow/steps";
import { t } from "./messages";
import TestResult from "./TestResult.vue";

type Step = EventData["workflow_progress" | "workflow_review_progress"];
defineProps<{ data: Extract<Step, { step: "tests_found" | "tested" }>; conversation: Conversation }>();
</script>

<template>
  <template v-if="data.step === 'tests_found'">
    <EventFold
      v-if="data.command"
      :label="t.command"
      :subject="revealed(data.command)"
      mono
      :badge="data.has_report ? undefined : t.statusOnly"
    >
      <pre class="code" tabindex="0">{{ revealed(data.command) }}</pre>
      <span class="muted">{{ t.sources[data.source] }} {{ data.has_report ? "" : t.noReport }}</span>
    </EventFold>
    <p v-else class="muted">{{ t.notFound }}</p>
  </template>
  <p v-else-if="data.origin && data.result.reused && !data.result.problem" class="muted">
    {{ t.stillHold(nameOf(conversation.stages, data.origin.stage)) }}
  </p>
  <TestResult
    v-else
    :result="data.result"
    :stage="data.origin ? nameOf(conversation.stages, data.origin.stage) : undefined"
    again
  />
</template>

<style scoped>
p {
  margin: 0.25rem 0;
  font-size: 0.8125rem;
  overflow-wrap: anywhere;
}
</style>

<script setup lang="ts">
import { computed } from "vue";
import type { EventOf } from "../api/types";
import type { Conversation } from "../chat/conversation";
import EventFold from "./EventFold.vue";
import { outcomeOf } from "./lookup";
import { t } from "./messages";
import ReportText from "./ReportText.vue";
import { revealed } from "./revealed";

const props = defineProps<{ event: EventOf<"request">; conversation: Conversation }>();
const outcome = computed(() => outcomeOf(props.conversation.events, props.event));
const answer = computed(() => (outcome.value === "withdrawn" ? undefined : outcome.value));
const badge = computed(() => {
  if (!answer.value) return { badge: t.outcomes.withdrawn };
  if (props.event.data.kind === "question") return { badge: t.outcomes.answered };
  if (!answer.value.approve) return { badge: t.outcomes.refused, tone: "warn" };
  return { badge: answer.value.remember ? t.outcomes.always : t.outcomes.approved, tone: "ok" };
});
</script>

<template>
  <div v-if="outcome">
    <EventFold :label="t.kinds[event.data.kind]" :subject="event.data.prompt" v-bind="badge">
      <div class="prompt">{{ event.data.prompt }}</div>
      <ReportText v-if="event.data.detail && event.data.kind === 'approval'" :text="event.data.detail" />
      <pre v-else-if="event.data.detail" class="code" tabindex="0">{{ revealed(event.data.detail) }}</pre>
    </EventFold>
    <p v-if="answer?.text" class="note">{{ answer.text }}</p>
  </div>
</template>

<style scoped>
.prompt {
  white-space: pre-wrap;
}
.note {
  width: fit-content;
  margin: 0.1rem 0 0.4rem 1.4rem;
}
</style>

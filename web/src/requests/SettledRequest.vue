<script setup lang="ts">
import { computed } from "vue";
import type { EventOf } from "../api/types";
import type { Conversation } from "../chat/conversation";
import EventFold from "../workflow/EventFold.vue";
import { askerOf, endorsementsOf, outcomeOf } from "../workflow/lookup";
import ValueList from "../workflow/ValueList.vue";
import { t } from "./messages";
import { purposeOf } from "./purpose";
import { coverageOf } from "./remembering";
import RequestSubject from "./RequestSubject.vue";
import { subjectOf, verdictOf } from "./verdict";

const props = defineProps<{ event: EventOf<"request">; conversation: Conversation }>();
const purpose = computed(() => purposeOf(props.event.data, askerOf(props.conversation.events, props.event)));
const outcome = computed(() => outcomeOf(props.conversation.events, props.event));
const answer = computed(() => (outcome.value === "withdrawn" ? undefined : outcome.value));
const endorsements = computed(() => endorsementsOf(props.conversation.events, props.event));
const badge = computed(() =>
  answer.value ? verdictOf(props.event.data, answer.value) : { badge: t.outcomes.withdrawn },
);
const coverage = computed(() => {
  const given = answer.value;
  return given?.approve && given.remember ? coverageOf(props.event.data, given.remember_all) : null;
});
const said = computed(() => {
  const text = answer.value?.text;
  return text && ((props.event.data.strict && t.options[text]) || text);
});
</script>

<template>
  <div v-if="outcome">
    <EventFold :label="t.kinds[purpose]" :subject="subjectOf(event.data, answer)" v-bind="badge">
      <RequestSubject :request="event.data" :purpose />
      <ValueList :title="purpose === 'form' ? t.filledIn : t.changed" :values="answer?.fields" whole />
      <div v-for="{ by, text } in endorsements" :key="by" class="muted">{{ t.approvedBy(by) }} {{ text }}</div>
      <div v-if="coverage" class="muted">{{ t.covers(coverage) }}</div>
      <div v-if="answer" class="muted">{{ t.answeredBy(answer.by) }}</div>
    </EventFold>
    <p v-if="said" class="note">{{ said }}</p>
  </div>
</template>

<style scoped>
.note {
  width: fit-content;
  margin: 0.1rem 0 0.4rem 1.4rem;
}
</style>

<script setup lang="ts">
import { computed } from "vue";
import type { Conversation } from "../chat/conversation";
import StepVisit from "../engine/StepVisit.vue";
import type { Visit } from "../engine/visits";
import EventFold from "../workflow/EventFold.vue";
import { t } from "./messages";
import ReportCard from "./ReportCard.vue";

const props = defineProps<{ visit: Visit; conversation: Conversation }>();
const hasCard = computed(() => {
  const { state, finished } = props.visit;
  return state === "running" || typeof finished?.output.text === "string";
});
</script>

<template>
  <StepVisit v-if="!hasCard" :visit :conversation />
  <EventFold v-else-if="visit.superseded" :label="visit.name" :subject="t.earlier">
    <ReportCard :visit :conversation />
  </EventFold>
  <ReportCard v-else :visit :conversation />
</template>

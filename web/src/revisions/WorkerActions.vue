<script setup lang="ts">
import { computed } from "vue";
import type { Conversation } from "../chat/conversation";
import { isLive, type Visit } from "../engine/visits";
import AimedMessage from "./AimedMessage.vue";
import FeedbackButton from "./FeedbackButton.vue";
import { feedbackOn } from "./standing";

const props = defineProps<{ visit: Visit; conversation: Conversation; name: string }>();
/** Once it has reported it reads nothing more, unless the report is sent back. */
const working = computed(() => {
  const gate = props.visit.events.findLast((event) => event.type === "workflow_review_progress");
  return isLive(props.visit) && (!gate || gate.data.step === "refused");
});
</script>

<template>
  <AimedMessage v-if="conversation.id" :conversation="conversation.id" :visit :name :working />
  <FeedbackButton class="feedback" v-bind="feedbackOn(visit, conversation)" />
</template>

<style scoped>
.feedback {
  justify-self: end;
}
</style>

<script setup lang="ts">
import { computed, watch } from "vue";
import { api } from "../api/client";
import type { Conversation } from "../chat/conversation";
import { thenFocusComposer } from "../composer/focus";
import { useAttempt } from "../ui/attempt";
import ServerText from "../ui/ServerText.vue";
import { t } from "./messages";
import RequestCard from "./RequestCard.vue";

const props = defineProps<{ conversation: Conversation }>();
const requests = computed(() => props.conversation.snapshot?.requests ?? []);
// Kept here, since a stale answer's card is about to go and the cause must outlast it.
const attempt = useAttempt();
watch(
  () => props.conversation,
  () => (attempt.problem = ""),
);
</script>

<template>
  <div class="requests">
    <!-- A card is announced and never focused, so a key that was meant for the composer can't answer it. -->
    <span class="sr-only" role="status">{{
      requests.map(({ kind, prompt }) => `${t.kinds[kind]}: ${prompt}`).join(" ")
    }}</span>
    <RequestCard
      v-for="request in requests"
      :key="request.id"
      :request
      :pending="attempt.pending"
      @answer="(reply) => attempt.run(() => thenFocusComposer(api.answer(request.id, reply)))"
    />
    <div v-if="attempt.problem" class="note error">
      <span role="alert">{{ t.notTaken }} <ServerText :text="attempt.problem" /></span>
      <button class="button small" @click="attempt.problem = ''">{{ t.dismiss }}</button>
    </div>
  </div>
</template>

<style scoped>
.requests {
  position: relative;
}
.note {
  display: flex;
  align-items: center;
  justify-content: space-between;
  gap: 0.75rem;
  margin-top: 0.6rem;
}
.note .button {
  flex: none;
}
</style>

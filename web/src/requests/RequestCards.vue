<script setup lang="ts">
import { ref } from "vue";
import { api, ApiError } from "../api/client";
import type { Reply, Request, Snapshot } from "../api/types";
import { thenFocusComposer } from "../composer/focus";
import MoreButton from "../ui/MoreButton.vue";
import ServerText from "../ui/ServerText.vue";
import { t } from "./messages";
import { purposeOf } from "./purpose";
import RequestCard from "./RequestCard.vue";

const props = defineProps<{ requests: Request[]; active?: Snapshot["active"] }>();
const emit = defineEmits<{ answered: [request: Request, reply: Reply] }>();
const shown = ref(10);
// Kept here, since a stale answer's card is about to go and the cause must outlast it.
const stale = ref("");

const askerOf = ({ stage }: Request) => props.active?.find((visit) => visit.stage === stage);
const purpose = (request: Request) => purposeOf(request, askerOf(request)?.kind);

async function send(request: Request, reply: Reply): Promise<void> {
  stale.value = "";
  try {
    await thenFocusComposer(api.answer(request.id, reply));
    emit("answered", request, reply);
  } catch (error) {
    if (!(error instanceof ApiError && [404, 409].includes(error.status))) throw error;
    stale.value = error.message;
  }
}
</script>

<template>
  <div class="requests">
    <!-- A card is announced and never focused, so a key that was meant for the composer can't answer it. -->
    <span class="sr-only" role="status">{{
      requests
        .slice(0, shown)
        .map((it) => `${t.kinds[purpose(it)]}: ${it.prompt}`)
        .join(" ")
    }}</span>
    <RequestCard
      v-for="request in requests.slice(0, shown)"
      :key="request.id"
      :request
      :purpose="purpose(request)"
      :send="(reply) => send(request, reply)"
    >
      <slot :request>{{ askerOf(request)?.kind === "chat" ? "" : askerOf(request)?.name }}</slot>
    </RequestCard>
    <MoreButton v-model="shown" :total="requests.length" />
    <div v-if="stale" class="note error">
      <span role="alert">{{ t.notTaken }} <ServerText :text="stale" /></span>
      <button class="button small" @click="stale = ''">{{ t.dismiss }}</button>
    </div>
  </div>
</template>

<style scoped>
.requests {
  position: relative;
}
.note {
  position: sticky;
  bottom: 0.5rem;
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

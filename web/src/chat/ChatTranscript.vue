<script setup lang="ts">
import { computed, useTemplateRef } from "vue";
import AppIcon from "../ui/AppIcon.vue";
import { useAttempt } from "../ui/attempt";
import ServerText from "../ui/ServerText.vue";
import RequestCards from "../workflow/RequestCards.vue";
import type { Conversation } from "./conversation";
import { entriesOf, resultsOf } from "./entries";
import { t } from "./messages";
import { useScrolling } from "./scrolling";
import TranscriptEntry from "./TranscriptEntry.vue";
import TurnState from "./TurnState.vue";
import UserMessage from "./UserMessage.vue";

const props = defineProps<{ conversation: Conversation }>();
const results = computed(() => resultsOf(props.conversation.events));
const entries = computed(() => {
  const { events, snapshot } = props.conversation;
  return entriesOf(events, snapshot?.requests.map((request) => request.id) ?? []);
});
const empty = computed(() => {
  const { busy, queued, hasOlder } = props.conversation;
  return !entries.value.length && !busy && !queued.length && !hasOlder;
});
const older = useAttempt();
const first = () => props.conversation.events[0]?.seq;
const { following, toEnd, onScroll, onClick } = useScrolling(useTemplateRef("pane"), useTemplateRef("content"), first);
defineExpose({ toEnd });
</script>

<template>
  <div class="transcript">
    <section ref="pane" tabindex="0" :aria-label="t.transcript" @scroll.passive="onScroll" @click="onClick">
      <slot v-if="empty" name="empty" />
      <div ref="content" class="column">
        <div v-if="conversation.hasOlder" class="older">
          <button class="button small" @click="older.run(() => conversation.loadOlder())">
            <span v-if="older.pending" class="spinner" />{{ t.older }}
          </button>
          <p v-if="older.problem" class="note error" role="alert"><ServerText :text="older.problem" /></p>
        </div>
        <div role="log" class="entries" :aria-busy="older.pending">
          <TranscriptEntry v-for="event in entries" :key="event.seq" :event :results :conversation />
        </div>
        <TurnState :conversation />
        <UserMessage v-for="(message, index) in conversation.queued" :key="index" :text="message.text" queued />
        <RequestCards :conversation />
      </div>
    </section>
    <button v-if="!following" class="button icon latest" :aria-label="t.latest" :title="t.latest" @click="toEnd">
      <AppIcon name="down" />
    </button>
  </div>
</template>

<style scoped>
.transcript {
  position: relative;
  flex: 1;
  min-height: 0;
}
section {
  position: absolute;
  inset: 0;
  display: flex;
  flex-direction: column;
  overflow-y: auto;
  overflow-anchor: none;
  outline-offset: -2px;
}
.column {
  padding-bottom: 1.25rem;
}
.entries {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.1rem;
}
.older {
  display: grid;
  justify-items: center;
  gap: 0.5rem;
  padding: 0.5rem;
}
.latest {
  position: absolute;
  bottom: 0.75rem;
  left: 50%;
  border-radius: 50%;
  box-shadow: var(--shadow);
  translate: -50%;
}
</style>

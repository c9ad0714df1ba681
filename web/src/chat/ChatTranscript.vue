<script setup lang="ts">
import { computed, provide, useTemplateRef, watch } from "vue";
import { CHANGED_BY_CALL, changedByCall } from "../changes/logged";
import { timelineOf } from "../engine/timeline";
import VisitList from "../engine/VisitList.vue";
import RequestCards from "../requests/RequestCards.vue";
import AppIcon from "../ui/AppIcon.vue";
import { useAttempt } from "../ui/attempt";
import { lazy } from "../ui/lazy";
import ServerText from "../ui/ServerText.vue";
import type { Conversation } from "./conversation";
import { resultsOf } from "./entries";
import { t } from "./messages";
import { useScrolling } from "./scrolling";
import TranscriptEntry from "./TranscriptEntry.vue";
import TurnState from "./TurnState.vue";
import UserMessage from "./UserMessage.vue";

/** A stage of the engine is told by events that lie far apart. Up to this many are fetched to show it whole. */
const MOST_FETCHED = 20_000;
const LONG_PAGE = 2500;

const WorktreeCard = lazy(() => import("../worktree/WorktreeCard.vue"));

const props = defineProps<{ conversation: Conversation }>();
const results = computed(() => resultsOf(props.conversation.events));
provide(
  CHANGED_BY_CALL,
  computed(() => changedByCall(props.conversation.events)),
);
const entries = computed(() => timelineOf(props.conversation).entries);
const empty = computed(() => {
  const { busy, queued, hasOlder } = props.conversation;
  return !entries.value.length && !busy && !queued.length && !hasOlder;
});
const older = useAttempt();
const first = () => props.conversation.events[0]?.seq;
const { following, toEnd, onScroll, onClick } = useScrolling(useTemplateRef("pane"), useTemplateRef("content"), first);
watch(
  first,
  () => {
    const { conversation } = props;
    if (timelineOf(conversation).cut && conversation.events.length < MOST_FETCHED) {
      // On a failure the button at the top is still there, and says why.
      setTimeout(() => older.run(() => conversation.loadOlder(LONG_PAGE)));
    }
  },
  { immediate: true },
);
defineExpose({ toEnd });
</script>

<template>
  <div class="transcript">
    <section
      ref="pane"
      data-scrolls
      tabindex="0"
      :aria-label="t.transcript"
      @scroll.passive="onScroll"
      @click="onClick"
    >
      <slot v-if="empty" name="empty" />
      <div ref="content" class="column">
        <div v-if="conversation.hasOlder" class="older">
          <button class="button small" @click="older.run(() => conversation.loadOlder())">
            <span v-if="older.pending" class="spinner" />{{ t.older }}
          </button>
          <p v-if="older.problem" class="note error" role="alert"><ServerText :text="older.problem" /></p>
        </div>
        <div role="log" class="entries" :aria-busy="older.pending">
          <template v-for="entry in entries" :key="entry.seq">
            <VisitList v-if="'visits' in entry" class="entry" :visits="entry.visits" :conversation />
            <TranscriptEntry v-else :event="entry" :results :conversation />
          </template>
        </div>
        <WorktreeCard v-if="conversation.snapshot?.worktree" :snapshot="conversation.snapshot" />
        <TurnState :conversation />
        <UserMessage v-for="(message, index) in conversation.queued" :key="index" :text="message.text" mark="queued" />
        <RequestCards
          :key="conversation.id ?? ''"
          :conversation-id="conversation.id"
          :requests="conversation.snapshot?.requests ?? []"
          :active="conversation.snapshot?.active"
        />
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
.transcript > section {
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

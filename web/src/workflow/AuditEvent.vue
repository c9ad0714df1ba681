<script lang="ts">
/** An audit is drawn at its start until it has a verdict, and there from then on. This keeps it open over that move. */
const watched = new Set<string>();
</script>

<script setup lang="ts">
import { computed, ref, watch } from "vue";
import type { Conversation } from "../chat/conversation";
import { t as status } from "../status/messages";
import AuditThread from "./AuditThread.vue";
import EventFold from "./EventFold.vue";
import { auditOf, type GateEvent } from "./lookup";
import { t } from "./messages";

const props = defineProps<{ event: GateEvent; conversation: Conversation; stage: string }>();
const audit = computed(() => auditOf(props.conversation.events, props.event));
const verdict = computed(() => audit.value.verdict);
const busy = computed(() => !audit.value.over && props.conversation.busy && props.conversation.online);
const isStart = props.event.data.step === "reviewing";
const name = `${props.event.run_id} ${audit.value.thread}`;
const open = ref(!isStart && watched.delete(name));
watch(open, (now) => isStart && (now ? watched.add(name) : watched.delete(name)));

const badge = computed(() => {
  if (!verdict.value) return { badge: audit.value.over ? t.noVerdict : t.gate.reviewing };
  return verdict.value.passed ? { badge: t.passed, tone: "ok" } : { badge: t.rejected, tone: "warn" };
});
</script>

<template>
  <div v-if="!(isStart && verdict)" class="audit">
    <EventFold
      v-model:open="open"
      :label="verdict?.final ? status.finalReview : t.audit"
      :subject="stage === 'final review' ? '' : stage"
      v-bind="badge"
      :busy
    >
      <AuditThread :conversation :thread="audit.thread" :busy />
    </EventFold>
    <p v-if="verdict && (open || !verdict.passed)" class="note" :class="{ warn: !verdict.passed }">
      <strong>{{ t.verdict }}</strong> · {{ verdict.feedback || t.passed }}
      <template v-if="verdict.suggested_stage">{{ t.suggests(verdict.suggested_stage) }}</template>
    </p>
  </div>
</template>

<style scoped>
.note {
  margin: 0.1rem 0 0.4rem 1.4rem;
}
</style>

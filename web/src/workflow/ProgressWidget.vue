<script setup lang="ts">
import { computed, ref, useId } from "vue";
import type { Conversation } from "../chat/conversation";
import AppIcon from "../ui/AppIcon.vue";
import ServerText from "../ui/ServerText.vue";
import { t } from "./messages";
import RunControls from "./RunControls.vue";
import RunDetail from "./RunDetail.vue";
import StepMark from "./StepMark.vue";
import { stepsOf } from "./steps";

const MOST_NAMED = 5;

const props = defineProps<{ conversation: Conversation }>();
const id = useId();
const open = ref(false);
const run = computed(() => (props.conversation.snapshot?.run_id ? props.conversation.snapshot : null));
const steps = computed(() => (run.value ? stepsOf(run.value, props.conversation.stages) : []));
const busy = computed(() => props.conversation.busy && props.conversation.online && run.value?.status === "running");
const halted = computed(() => run.value?.status === "stopped" || run.value?.status === "failed");

const standing = computed(() => {
  const { status = "none", review } = run.value ?? {};
  if (status === "none") return null;
  if (status !== "running") {
    return {
      text: t.statuses[status],
      tone: { done: "ok", failed: "error", stopped: "warn", waiting: "warn" }[status],
    };
  }
  if (!props.conversation.busy && !props.conversation.host) return { text: t.onHold, tone: "" };
  return { text: review ? t.gate[review.status] : t.statuses.running, tone: review?.status === "retry" ? "warn" : "" };
});
</script>

<template>
  <section v-if="run && standing" class="progress" :aria-label="t.progress">
    <div class="column">
      <button class="bar" :aria-expanded="open" :aria-controls="open ? id : undefined" @click="open = !open">
        <strong class="clipped">{{ run.workflow }}</strong>
        <span class="steps" :class="{ many: steps.length > MOST_NAMED }">
          <span v-for="step in steps" :key="step.id" class="step" :class="step.state">
            <StepMark :state="step.state" :busy />
            <span class="name clipped">{{ step.name }}</span>
          </span>
        </span>
        <span v-if="run.stage" class="rounds muted">{{ t.rounds(run.stage.rounds, run.stage.max_rounds) }}</span>
        <span class="badge" :class="standing.tone">{{ standing.text }}</span>
        <AppIcon name="chevron" class="chevron muted" />
      </button>
      <span class="sr-only" role="status">{{ run.stage?.name }} {{ standing.text }}</span>
      <div v-if="open || halted" :id class="detail" tabindex="0">
        <RunDetail v-if="open" :run :steps :busy />
        <p v-if="halted" class="note" :class="standing.tone">
          <strong>{{ run.reason ? t.reasons[run.reason] : standing.text }}</strong> · <ServerText :text="run.detail" />
        </p>
      </div>
      <!-- A confirmation is about one visit, so it is dropped when the run moves on. -->
      <RunControls
        v-if="open || halted"
        :key="`${run.run_id} ${run.active[0]?.visit}`"
        :run
        :stages="conversation.stages"
      />
    </div>
  </section>
</template>

<style scoped>
.progress {
  flex: none;
  border-bottom: 1px solid var(--border);
  background: var(--bg);
  font-size: 0.8125rem;
}
.column {
  position: relative;
}
.bar {
  display: flex;
  align-items: center;
  gap: 0.75rem;
  width: 100%;
  min-height: 2.6rem;
  padding: 0;
  border: 0;
  background: none;
  cursor: pointer;
}
.bar > strong {
  flex: none;
  max-width: 28%;
}
.steps {
  display: flex;
  flex: 1;
  gap: 0.35rem;
  min-width: 0;
  overflow: hidden;
}
.step {
  position: relative;
  display: flex;
  align-items: center;
  gap: 0.35rem;
  min-width: 0;
  color: var(--muted);
}
.step + .step::before {
  content: "";
  flex: none;
  width: 0.75rem;
  border-top: 1px solid var(--border-strong);
}
.step.current {
  flex: none;
  max-width: 60%;
  color: var(--text);
  font-weight: 600;
}
.step.skipped .name {
  text-decoration: line-through;
}
.many .step:not(.current) .name {
  display: none;
}
.rounds {
  flex: none;
  font-variant-numeric: tabular-nums;
}
.chevron {
  rotate: 90deg;
}
[aria-expanded="true"] .chevron {
  rotate: -90deg;
}
.detail {
  display: grid;
  gap: 0.6rem;
  max-height: 42dvh;
  margin-bottom: 0.6rem;
  overflow-y: auto;
}
@media (max-width: 40rem) {
  .bar {
    gap: 0.5rem;
  }
  .steps {
    gap: 0.3rem;
  }
  .rounds,
  .step:not(.current) .name,
  .step + .step::before {
    display: none;
  }
}
</style>

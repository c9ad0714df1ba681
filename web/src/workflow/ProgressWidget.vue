<script setup lang="ts">
import { computed, ref, useId } from "vue";
import type { Conversation } from "../chat/conversation";
import { timelineOf } from "../engine/timeline";
import { isContainer } from "../engine/visits";
import { counted, timeOf } from "../i18n";
import { mayApprove } from "../requests/rights";
import { t as words } from "../status/messages";
import { TONES, whyStopped } from "../status/wording";
import AppIcon from "../ui/AppIcon.vue";
import { lazy, lazyDialog } from "../ui/lazy";
import ServerText from "../ui/ServerText.vue";
import { t } from "./messages";
import RunControls from "./RunControls.vue";
import StepMark from "./StepMark.vue";
import { gateLabel, stepsOf } from "./steps";

const RevisionsDialog = lazyDialog(() => import("../revisions/RevisionsDialog.vue"));
const RunDetail = lazy(() => import("./RunDetail.vue"));

const MOST_NAMED = 5;
const MOST_MARKED = 9;
const MOST_ACTIVE = 3;

const props = defineProps<{ conversation: Conversation }>();
const canvas = defineModel<boolean>("canvas");
const id = useId();
const open = ref(false);
const comparing = ref(false);
const run = computed(() => (props.conversation.snapshot?.run_id ? props.conversation.snapshot : null));
const visits = computed(() => [...timelineOf(props.conversation).current.values()]);
const steps = computed(() => (run.value ? stepsOf(run.value, props.conversation.stages, visits.value) : []));
/** A stage that only holds others gives way to them. */
const named = computed(() => {
  const active = steps.value.filter((step) => step.active.length);
  const inner = active.filter((step) => !isContainer(step.kind));
  return inner.length ? inner : active;
});
const marked = computed(() => (steps.value.length > MOST_MARKED ? named.value.slice(0, MOST_ACTIVE) : steps.value));
const finished = computed(() => steps.value.filter((step) => step.visits.length && !step.active.length).length);
const failures = computed(() => {
  if (run.value?.status === "failed") return 0;
  return visits.value.filter((visit) => visit.state === "failed" && visit.parent && !isContainer(visit.kind)).length;
});
const busy = computed(() => props.conversation.busy && props.conversation.online && run.value?.status === "running");
const halted = computed(() => run.value?.status === "stopped" || run.value?.status === "failed");

const standing = computed(() => {
  const { status = "none", review, requests = [], wake_at } = run.value ?? {};
  if (status === "none") return null;
  if (status === "waiting" && !requests.some(mayApprove)) {
    if (requests.length) return { text: t.waitingForOthers, tone: "" };
    return { text: wake_at ? t.waitingUntil(timeOf(wake_at * 1000)) : words.states.waiting, tone: "" };
  }
  if (status === "waiting") return { text: t.waitingForYou, tone: TONES.waiting };
  if (status === "done" && run.value?.undone.length) return { text: t.marks.undone, tone: "warn" };
  if (status !== "running") return { text: words.states[status], tone: TONES[status] };
  if (!props.conversation.busy && !props.conversation.host) return { text: t.noProcess, tone: "" };
  if (run.value?.active.some((visit) => visit.testing)) return { text: t.gate.testing, tone: "" };
  return {
    text: review ? gateLabel(review) : words.states.running,
    tone: review?.status === "retry" ? "warn" : "",
  };
});
</script>

<template>
  <section v-if="run && standing" class="progress" :aria-label="t.progress">
    <div class="column" :class="{ revised: (run.revision ?? 1) > 1 }">
      <button class="bar" :aria-expanded="open" :aria-controls="open ? id : undefined" @click="open = !open">
        <strong class="clipped">{{ run.workflow }}</strong>
        <span class="steps" :class="{ many: steps.length > MOST_NAMED || named.length > 1 }">
          <span
            v-for="step in marked"
            :key="step.id"
            class="step"
            :class="[step.state, { named: named.slice(0, MOST_ACTIVE).includes(step), first: step === named[0] }]"
          >
            <StepMark :state="step.state" :busy />
            <span class="name clipped">{{ step.name }}</span>
            <span v-if="step.active.length > 1">×{{ counted(step.active.length) }}</span>
          </span>
          <span v-if="named.length > MOST_ACTIVE" class="muted">+{{ named.length - MOST_ACTIVE }}</span>
          <span v-if="marked !== steps && finished" class="clipped muted total">{{ t.behind(finished) }}</span>
        </span>
        <span v-if="run.stage?.max_rounds && run.active.length === 1" class="rounds muted">{{
          t.rounds(run.stage.rounds, run.stage.max_rounds)
        }}</span>
        <span v-if="(run.revision ?? 1) > 1" class="rounds muted">{{ t.revision(run.revision ?? 1) }}</span>
        <span v-if="failures" class="badge error">{{ t.failures(counted(failures)) }}</span>
        <span class="badge" :class="standing.tone">{{ standing.text }}</span>
        <AppIcon name="chevron" class="chevron muted" />
      </button>
      <span>
        <button v-if="(run.revision ?? 1) > 1" class="button quiet small" @click="comparing = true">
          {{ t.revisions }}
        </button>
        <button class="button quiet small" :aria-expanded="canvas" @click="canvas = !canvas">
          {{ t.canvas }}
        </button>
      </span>
      <RevisionsDialog v-if="comparing" :run @close="comparing = false" />
      <span class="sr-only" role="status"
        >{{ run.active.find((visit) => !visit.parent)?.name }} {{ standing.text }}</span
      >
      <div v-if="open || halted" :id class="detail" tabindex="0">
        <RunDetail v-if="open" :run :steps :busy />
        <p v-if="halted" class="note" :class="standing.tone">
          <strong>{{ whyStopped(run.status, run.reason) || standing.text }}</strong> · <ServerText :text="run.detail" />
        </p>
        <p v-if="run.reason === 'blocked'" class="muted unblock">{{ t.unblock }}</p>
      </div>
      <RunControls :offered="open || halted || run.undone.length > 0" :run :stages="conversation.stages" />
    </div>
  </section>
</template>

<style scoped>
.progress {
  container-type: inline-size;
  flex: none;
  border-bottom: 1px solid var(--border);
  background: var(--bg);
  font-size: 0.8125rem;
}
.column {
  position: relative;
  display: grid;
  grid-template-columns: minmax(0, 1fr) auto;
  align-items: center;
  column-gap: 0.25rem;
}
.detail,
.controls {
  grid-column: span 2;
}
.unblock {
  margin: 0;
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
/* A revision's number and button take the room of the lines between marks. */
.revised .many .step::before {
  display: none;
}
.total {
  margin-left: 0.4rem;
}
.many .step:not(.named) {
  flex: none;
}
.steps:not(.many) .named {
  flex: none;
}
.step.named {
  max-width: 60%;
  color: var(--text);
  font-weight: 600;
}
.step.skipped .name {
  text-decoration: line-through;
}
.many .step:not(.named) .name {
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
/* The files that a restart takes back need its room. */
.column:has(.restart-files) .detail {
  display: none;
}
@container (max-width: 40rem) {
  .bar {
    gap: 0.5rem;
  }
  .steps {
    gap: 0.3rem;
  }
  /* A mark that doesn't fit goes out of sight whole. */
  .many:not(:has(.named)) {
    flex-wrap: wrap;
    max-height: 1.1rem;
  }
  .step:not(.first) {
    flex: none;
  }
  .step.first {
    flex: 0 1 auto;
  }
  .many:has(.named) .step:not(.named),
  .named ~ .total,
  .rounds,
  .step:not(.first) .name,
  .step + .step::before {
    display: none;
  }
}
</style>

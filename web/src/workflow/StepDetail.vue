<script setup lang="ts">
import { computed } from "vue";
import type { Snapshot } from "../api/types";
import { t as engine } from "../engine/messages";
import { isContainer } from "../engine/visits";
import { counted } from "../i18n";
import FeedbackButton from "../revisions/FeedbackButton.vue";
import { stageLabel } from "../status/wording";
import { TestResult } from "../testing/lazy";
import ServerText from "../ui/ServerText.vue";
import { t } from "./messages";
import ReportText from "./ReportText.vue";
import { revealed } from "./revealed";
import StepMark from "./StepMark.vue";
import { gateLabel, type Step, wordFor } from "./steps";

const MOST = 3;
const TONES: Partial<Record<Step["state"], string>> = {
  reused: "",
  skipped: "",
  cancelled: "",
  undone: "warn",
  waiting: "warn",
  rejected: "warn",
  failed: "error",
};

const props = defineProps<{ run: Snapshot; step: Step; busy: boolean }>();
const byAgent = computed(() => ["chat", "agent", "review"].includes(props.step.kind));
const focus = computed(() =>
  props.step.active.length && props.step.id === props.run.stage?.id ? props.run.stage : null,
);
const distinct = (texts: (string | null)[]) => [...new Set(texts.filter((text) => text !== null))].slice(0, MOST);
const echoes = ({ visit, error }: Step["active"][number]) =>
  error && props.run.active.some((it) => it.parent === visit && it.error && error.endsWith(it.error));
const errors = computed(() => distinct(props.step.active.map((visit) => (echoes(visit) ? null : visit.error))));

/** Another workflow's stages are not in the list, so the stage that runs it names those that are active. */
const inner = computed(() => {
  const inside = new Set(props.step.kind === "workflow" ? props.step.active.map(({ visit }) => visit) : []);
  const found = props.run.active.filter(({ visit, parent }) => parent && inside.has(parent) && inside.add(visit));
  return distinct(found.map(({ kind, workflow, name }) => (isContainer(kind) ? null : stageLabel({ name, workflow }))));
});
</script>

<template>
  <li :aria-current="step.active.length ? 'step' : undefined" :class="`depth-${Math.min(step.depth, 2)}`">
    <StepMark class="mark" :state="step.state" :busy />
    <div class="about">
      <div class="head">
        <strong>{{ step.name }}</strong>
        <span v-if="step.kind !== 'chat'" class="muted">{{
          [engine.kinds[step.kind] ?? step.kind, step.active[0]?.agent].filter(Boolean).join(" ")
        }}</span>
        <span v-if="step.state in TONES" class="badge" :class="TONES[step.state]">{{ wordFor(step.state) }}</span>
        <span v-if="step.active.length > 1" class="badge">{{ t.atOnce(counted(step.active.length)) }}</span>
        <span v-if="step.failures && step.state !== 'failed'" class="badge error">{{
          t.failures(counted(step.failures))
        }}</span>
        <span v-if="step.visits.length > 1" class="muted">{{ t.visits(counted(step.visits.length)) }}</span>
        <span v-if="step.visits.some((visit) => visit.outcome === 'overridden')" class="badge warn">{{
          wordFor("overridden")
        }}</span>
        <span v-if="step.state === 'done' && step.visits.at(-1)?.verdict === 'pass'" class="badge ok">{{
          t.reviewed
        }}</span>
        <template v-if="focus">
          <span v-if="focus.max_rounds" class="muted">{{ t.rounds(focus.rounds, focus.max_rounds) }}</span>
          <span v-if="run.review && (busy || run.review.status !== 'testing')" class="badge">{{
            gateLabel(run.review)
          }}</span>
          <span v-if="run.review?.rejections" class="badge warn">{{ t.rejections(run.review.rejections) }}</span>
        </template>
        <FeedbackButton
          v-if="
            run.run_id &&
            step.state !== 'skipped' &&
            step.visits.length &&
            !isContainer(step.kind) &&
            step.takes_feedback
          "
          class="feedback"
          :run-id="run.run_id"
          :conversation="run.conversation_id"
          :stage="step.id"
          :visit="step.visits.at(-1)!.visit"
          :name="step.name"
        />
      </div>
      <template v-if="byAgent">
        <ReportText v-for="(visit, index) in step.visits.slice(-MOST)" :key="index" :text="visit.summary" />
      </template>
      <p v-else-if="step.visits.length"><ServerText :text="step.visits.at(-1)?.summary" /></p>
      <TestResult
        v-if="run.tests?.stage === step.id && run.tests.result?.problem === null"
        :result="run.tests.result"
      />
      <p v-if="step.active.length || step.state === 'ahead'" class="muted">{{ step.goal }}</p>
      <p v-for="name in inner" :key="name">{{ name }}</p>
      <p v-for="error in errors" :key="error" class="note error"><ServerText :text="error" /></p>
      <p v-if="focus && run.review?.status === 'retry'" class="note warn">{{ revealed(run.review.feedback ?? "") }}</p>
    </div>
  </li>
</template>

<style scoped>
li {
  display: flex;
  gap: 0.6rem;
}
.mark {
  margin-top: 0.15rem;
}
.about {
  flex: 1;
  min-width: 0;
  overflow-wrap: anywhere;
}
.head {
  display: flex;
  flex-wrap: wrap;
  align-items: baseline;
  gap: 0 0.5rem;
}
.feedback {
  margin-left: auto;
}
.depth-1 {
  margin-left: 1.6rem;
}
.depth-2 {
  margin-left: 3.2rem;
}
.about p {
  margin: 0;
  font-size: inherit;
  white-space: pre-wrap;
}
.about :is(p, .report) + :is(p, .report) {
  margin-top: 0.25rem;
}
</style>

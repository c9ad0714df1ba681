<script setup lang="ts">
import { computed } from "vue";
import type { Snapshot } from "../api/types";
import { language } from "../i18n";
import { t } from "./messages";
import ReportText from "./ReportText.vue";
import StepMark from "./StepMark.vue";
import type { Step } from "./steps";

const props = defineProps<{ run: Snapshot; steps: Step[]; busy: boolean }>();

const spent = computed(() => {
  const { input_tokens, cached_tokens, output_tokens, cost } = props.run.usage;
  const count = new Intl.NumberFormat(language.value).format;
  const money = new Intl.NumberFormat(language.value, { style: "currency", currency: "USD", maximumFractionDigits: 4 });
  const tokens = t.tokens(count(input_tokens), count(cached_tokens), count(output_tokens));
  return input_tokens ? `${tokens} · ${cost === null ? t.noPrice : money.format(cost)}` : tokens;
});
</script>

<template>
  <ol :aria-label="t.stages">
    <li v-for="step in steps" :key="step.id" :aria-current="step.state === 'current' ? 'step' : undefined">
      <StepMark class="mark" :state="step.state" :busy />
      <div class="about">
        <div class="head">
          <strong>{{ step.name }}</strong>
          <span v-if="step.state === 'skipped'" class="badge">{{ t.states.skipped }}</span>
          <span v-if="step.visits.some((visit) => visit.verdict === 'override')" class="badge warn">{{
            t.states.override
          }}</span>
          <span v-if="step.state === 'done' && step.visits.at(-1)?.verdict === 'pass'" class="badge ok">{{
            t.reviewed
          }}</span>
          <template v-if="step.id === run.stage?.id">
            <span class="muted">{{ t.rounds(run.stage.rounds, run.stage.max_rounds) }}</span>
            <span v-if="run.review" class="badge">{{ t.gate[run.review.status] }}</span>
            <span v-if="run.review?.rejections" class="badge warn">{{ t.rejections(run.review.rejections) }}</span>
          </template>
        </div>
        <ReportText v-for="(visit, index) in step.visits" :key="index" :text="visit.summary" />
        <p v-if="step.state === 'current' || step.state === 'ahead'" class="muted">{{ step.goal }}</p>
        <p v-if="step.id === run.stage?.id && run.review?.status === 'retry'" class="note warn">
          {{ run.review.feedback }}
        </p>
      </div>
    </li>
  </ol>
  <p v-if="run.artifacts.length" class="muted">
    {{ t.files }}: <code v-for="file in run.artifacts" :key="file.name" :title="file.path">{{ file.name }}</code>
  </p>
  <p class="muted">{{ spent }}</p>
</template>

<style scoped>
ol {
  display: grid;
  gap: 0.5rem;
  margin: 0;
  padding: 0;
  list-style: none;
}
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
p {
  margin: 0;
  font-size: inherit;
  overflow-wrap: anywhere;
}
.about p {
  white-space: pre-wrap;
}
.about :is(p, .report) + :is(p, .report) {
  margin-top: 0.25rem;
}
code + code::before {
  content: ", ";
}
</style>

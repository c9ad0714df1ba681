<script setup lang="ts">
import { computed } from "vue";
import type { Snapshot } from "../api/types";
import { t as engine } from "../engine/messages";
import { timeOf } from "../i18n";
import RunFiles from "../reports/RunFiles.vue";
import { t as status } from "../status/messages";
import { flowOf, spending } from "../status/wording";
import { t } from "./messages";
import StepDetail from "./StepDetail.vue";
import type { Step } from "./steps";
import ValueList from "./ValueList.vue";

const props = defineProps<{ run: Snapshot; steps: Step[]; busy: boolean }>();

const spent = computed(() => {
  const { own_usage: own, usage, revision } = props.run;
  const revised = (revision ?? 1) > 1;
  return [
    revised && t.revision(revision!),
    spending(own),
    own.input_tokens && own.cost === null && t.noPrice,
    own.input_tokens && flowOf(own),
    revised && `${status.withEarlier} ${spending(usage)}`,
  ].filter(Boolean);
});
</script>

<template>
  <ol :aria-label="t.stages">
    <StepDetail v-for="step in steps" :key="step.id" :run :step :busy />
  </ol>
  <p v-if="run.status === 'waiting' && run.wake_at" class="muted">{{ t.wakes(timeOf(run.wake_at * 1000)) }}</p>
  <ValueList :title="engine.result" :values="run.result" />
  <ValueList :title="engine.vars" :values="run.vars" />
  <RunFiles v-if="run.run_id && run.artifacts.length" :run-id="run.run_id" :files="run.artifacts" />
  <p class="muted">{{ spent.join(" · ") }}</p>
</template>

<style scoped>
ol {
  display: grid;
  gap: 0.5rem;
  margin: 0;
  padding: 0;
  list-style: none;
}
p {
  margin: 0;
  font-size: inherit;
  overflow-wrap: anywhere;
}
</style>

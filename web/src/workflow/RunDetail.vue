<script setup lang="ts">
import { computed } from "vue";
import type { Snapshot } from "../api/types";
import { t as engine } from "../engine/messages";
import { language, timeOf } from "../i18n";
import RunFiles from "../reports/RunFiles.vue";
import { t } from "./messages";
import StepDetail from "./StepDetail.vue";
import type { Step } from "./steps";
import ValueList from "./ValueList.vue";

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
    <StepDetail v-for="step in steps" :key="step.id" :run :step :busy />
  </ol>
  <p v-if="run.status === 'waiting' && run.wake_at" class="muted">{{ t.wakes(timeOf(run.wake_at * 1000)) }}</p>
  <ValueList :title="engine.result" :values="run.result" />
  <ValueList :title="engine.vars" :values="run.vars" />
  <RunFiles v-if="run.run_id && run.artifacts.length" :run-id="run.run_id" :files="run.artifacts" />
  <p class="muted">
    <template v-if="(run.revision ?? 1) > 1">{{ t.revision(run.revision ?? 1) }} · </template>{{ spent }}
  </p>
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

<script setup lang="ts">
import { computed, ref, watch } from "vue";
import { ask } from "../api/client";
import type { Schemas } from "../api/types";
import { counted } from "../i18n";
import InsightTabs from "../insight/InsightTabs.vue";
import { keepFresh } from "../insight/refreshing";
import { useFetched } from "../ui/fetched";
import FetchProblem from "../ui/FetchProblem.vue";
import LoadingPart from "../ui/LoadingPart.vue";
import { keyOf } from "./figures";
import FigureTiles from "./FigureTiles.vue";
import { t } from "./messages";
import RunsChart from "./RunsChart.vue";
import StageBars from "./StageBars.vue";
import VersionBars from "./VersionBars.vue";

const WINDOWS = [1, 7, 30, 90];
const days = ref(7);
const workflow = ref("");
const chosen = ref("");

const fetched = useFetched(
  () => ask<Schemas["Metrics"]>("GET", "/metrics", { query: { days: days.value, workflow: workflow.value || null } }),
  () => `${days.value} ${workflow.value}`,
);
keepFresh(fetched, 30);
const versions = computed(() => fetched.value?.versions ?? []);
const shown = computed(() => versions.value.find((it) => keyOf(it) === chosen.value) ?? versions.value[0]);

/** Every one that was seen, since an answer for one workflow names no other. */
const workflows = ref<string[]>([]);
watch(versions, (now) => (workflows.value = [...new Set([...workflows.value, ...now.map((it) => it.workflow)])]));
</script>

<template>
  <div class="metrics wide-page" :aria-busy="fetched.pending">
    <InsightTabs current="metrics" />
    <div class="filters">
      <label class="muted">
        {{ t.workflow }}
        <select v-model="workflow" class="field">
          <option value="">{{ t.any }}</option>
          <option v-for="name in workflows" :key="name" :value="name">{{ name }}</option>
        </select>
      </label>
      <label class="muted">
        {{ t.started }}
        <select v-model="days" class="field">
          <option v-for="count in WINDOWS" :key="count" :value="count">{{ t.last(count) }}</option>
        </select>
      </label>
    </div>
    <FetchProblem :of="fetched" />
    <p v-if="fetched.value?.unreadable" class="note warn">{{ t.unreadable(counted(fetched.value.unreadable)) }}</p>
    <template v-if="fetched.value && shown">
      <FigureTiles :total="fetched.value.total" />
      <RunsChart :metrics="fetched.value" />
      <VersionBars :versions :shown @show="chosen = $event" />
      <StageBars :version="shown" />
    </template>
    <div v-else-if="fetched.value" class="centered">
      <h2>{{ t.none }}</h2>
      <p class="muted">{{ t.noneHint }}</p>
    </div>
    <LoadingPart v-else-if="!fetched.problem" />
  </div>
</template>

<style scoped>
.filters {
  display: flex;
  gap: 0.5rem;
}
label {
  flex: 0 1 14rem;
  min-width: 0;
  font-size: 0.8125rem;
}
.field {
  color: var(--text);
}
.metrics :deep(h2) {
  margin: 0.5rem 0;
  font-size: 1rem;
  overflow-wrap: anywhere;
}
.metrics :deep(summary) {
  padding-block: 0.25rem;
  font-size: 0.8125rem;
}
</style>

<script setup lang="ts">
import { computed } from "vue";
import { ask } from "../api/client";
import type { Schemas } from "../api/types";
import { counted } from "../i18n";
import { insight } from "../insight/api";
import { choose, filter, PERIOD_DAYS } from "../insight/filter";
import InsightTabs from "../insight/InsightTabs.vue";
import { keepFresh } from "../insight/refreshing";
import RunFilters from "../insight/RunFilters.vue";
import { useFetched } from "../ui/fetched";
import FetchProblem from "../ui/FetchProblem.vue";
import LoadingPart from "../ui/LoadingPart.vue";
import FigureTiles from "./FigureTiles.vue";
import { t } from "./messages";
import RunsChart from "./RunsChart.vue";
import StageBars from "./StageBars.vue";
import VersionBars from "./VersionBars.vue";

const period = computed(() => (filter.value.period !== "dates" && filter.value.period) || "week");
const query = computed(() => ({ days: PERIOD_DAYS[period.value], workflow: filter.value.workflow || null }));
const hasListFilters = computed(() => {
  const { q, state, hash, period } = filter.value;
  return Boolean(q.trim() || state || hash || period === "dates");
});

const fetched = useFetched(
  () => ask<Schemas["Metrics"]>("GET", "/metrics", { query: query.value }),
  () => JSON.stringify(query.value),
);
keepFresh(fetched, 30);
const versions = computed(() => fetched.value?.versions ?? []);
const shown = computed(() => {
  const { stages, hash } = filter.value;
  return versions.value.find((it) => it.hash === (stages || hash)) ?? versions.value[0];
});
/** An answer for one workflow names no other, so they come from the list. */
const listed = useFetched(() => insight.runs({ limit: 1 }));
</script>

<template>
  <div class="metrics wide-page" :aria-busy="fetched.pending">
    <InsightTabs current="metrics" />
    <RunFilters :workflows="listed.value?.workflows ?? []" :dashboard-period="period" />
    <p v-if="hasListFilters" class="note">{{ t.listFilters }}</p>
    <FetchProblem :of="fetched" />
    <p v-if="fetched.value?.unreadable" class="note warn">{{ t.unreadable(counted(fetched.value.unreadable)) }}</p>
    <template v-if="fetched.value && shown">
      <FigureTiles :total="fetched.value.total" />
      <RunsChart :metrics="fetched.value" />
      <VersionBars :versions :shown @show="choose({ stages: $event, skip: filter.skip })" />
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

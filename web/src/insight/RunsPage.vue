<script setup lang="ts">
import { computed, watch } from "vue";
import { counted, timeOf } from "../i18n";
import { useFetched } from "../ui/fetched";
import FetchProblem from "../ui/FetchProblem.vue";
import LoadingPart from "../ui/LoadingPart.vue";
import { insight, linkToRun, type ListedRun } from "./api";
import { lengthOf, shortHash } from "./figures";
import { chosen, noFilter, PAGE, queryOf } from "./filter";
import InsightTabs from "./InsightTabs.vue";
import { t } from "./messages";
import OutcomeBadge from "./OutcomeBadge.vue";
import { keepFresh } from "./refreshing";
import RunFilters from "./RunFilters.vue";

watch(
  () => JSON.stringify(chosen.filter),
  () => (chosen.page = 0),
  { flush: "sync" },
);
const listed = useFetched(
  () => insight.runs(queryOf(chosen)),
  () => JSON.stringify(chosen),
);
keepFresh(listed, 5);
const runs = computed(() => listed.value?.runs ?? []);
const before = computed(() => chosen.page * PAGE);

const took = (run: ListedRun) =>
  run.ended_at ? lengthOf((Date.parse(run.ended_at) - Date.parse(run.started_at)) / 1000) : "";
const onlyVersion = ({ workflow, hash }: ListedRun) => Object.assign(chosen.filter, { workflow, hash });
const clear = () => Object.assign(chosen, { filter: noFilter(), page: 0 });
</script>

<template>
  <div class="wide-page">
    <InsightTabs current="runs" />
    <RunFilters :workflows="listed.value?.workflows ?? []" />
    <FetchProblem :of="listed" />
    <template v-if="runs.length">
      <ul :aria-label="t.runs">
        <li v-for="run in runs" :key="run.run_id">
          <span class="clipped name">
            <a :href="linkToRun(run.run_id)">{{ run.workflow }}</a>
            <span v-if="run.revision > 1" class="muted"> · {{ t.revision(run.revision) }}</span>
          </span>
          <OutcomeBadge :status="run.status" />
          <time class="muted" :datetime="run.started_at">{{ timeOf(run.started_at) }}</time>
          <span class="muted took">{{ took(run) }}</span>
          <button
            class="button quiet small"
            :title="t.onlyVersion(shortHash(run.hash))"
            :aria-label="t.onlyVersion(shortHash(run.hash))"
            @click="onlyVersion(run)"
          >
            <code>{{ shortHash(run.hash) }}</code>
          </button>
        </li>
      </ul>
      <div class="paging">
        <span class="muted" role="status">{{ t.shown(counted(before + 1), counted(before + runs.length)) }}</span>
        <button class="button" :disabled="!chosen.page" @click="chosen.page--">{{ t.newer }}</button>
        <button class="button" :disabled="!listed.value?.more" @click="chosen.page++">{{ t.older }}</button>
      </div>
    </template>
    <div v-else-if="listed.value?.workflows.length" class="centered">
      <h2>{{ t.noMatch }}</h2>
      <button class="button" @click="clear">{{ t.clear }}</button>
    </div>
    <div v-else-if="listed.value" class="centered">
      <h2>{{ t.none }}</h2>
      <p class="muted">{{ t.noneHint }}</p>
    </div>
    <LoadingPart v-else-if="!listed.problem" />
  </div>
</template>

<style scoped>
ul {
  margin: 0;
  padding: 0;
  list-style: none;
}
li {
  display: grid;
  grid-template-columns: minmax(0, 1fr) 5.5rem 10rem 5.5rem auto;
  align-items: center;
  gap: 0 0.75rem;
  padding: 0.35rem 0;
  border-bottom: 1px solid var(--border);
  font-size: 0.875rem;
}
a {
  font-weight: 500;
}
.badge {
  justify-self: start;
}
.took {
  text-align: right;
}
.paging {
  display: flex;
  align-items: center;
  gap: 0.5rem;
}
.paging span {
  flex: 1;
}
h2 {
  font-size: 1.1rem;
}
@media (max-width: 960px) {
  li {
    grid-template-columns: minmax(0, 1fr) auto auto;
  }
  .name {
    grid-column: span 2;
  }
  .badge {
    justify-self: end;
  }
}
</style>

<script setup lang="ts">
import { computed } from "vue";
import { counted } from "../i18n";
import { useFetched } from "../ui/fetched";
import FetchProblem from "../ui/FetchProblem.vue";
import LoadingPart from "../ui/LoadingPart.vue";
import { insight } from "./api";
import { choose, clearFilter, filter, listQuery, PAGE } from "./filter";
import InsightTabs from "./InsightTabs.vue";
import { t } from "./messages";
import { keepFresh } from "./refreshing";
import RunFilters from "./RunFilters.vue";
import RunTable from "./RunTable.vue";

const listed = useFetched(
  () => insight.runs(listQuery()),
  () => JSON.stringify(filter.value),
);
keepFresh(listed, 5);
const runs = computed(() => listed.value?.runs ?? []);
const skip = computed(() => filter.value.skip);
</script>

<template>
  <div class="wide-page">
    <InsightTabs current="runs" />
    <RunFilters :workflows="listed.value?.workflows ?? []" />
    <FetchProblem :of="listed" />
    <template v-if="runs.length">
      <RunTable :runs />
      <div class="paging">
        <span class="muted" role="status">{{ t.shown(counted(skip + 1), counted(skip + runs.length)) }}</span>
        <button class="button" :disabled="!skip" @click="choose({ skip: Math.max(skip - PAGE, 0) })">
          {{ t.newer }}
        </button>
        <button class="button" :disabled="!listed.value?.more" @click="choose({ skip: skip + PAGE })">
          {{ t.older }}
        </button>
      </div>
    </template>
    <div v-else-if="listed.value?.workflows.length" class="centered">
      <h2>{{ t.noMatch }}</h2>
      <button class="button" @click="clearFilter">{{ t.clear }}</button>
    </div>
    <div v-else-if="listed.value" class="centered">
      <h2>{{ t.none }}</h2>
      <p class="muted">{{ t.noneHint }}</p>
    </div>
    <LoadingPart v-else-if="!listed.problem" />
  </div>
</template>

<style scoped>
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
</style>

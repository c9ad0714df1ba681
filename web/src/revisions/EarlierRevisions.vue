<script setup lang="ts">
import { ref } from "vue";
import { ask } from "../api/client";
import type { Snapshot } from "../api/types";
import { atRun } from "../reports/api";
import { useFetched } from "../ui/fetched";
import FetchProblem from "../ui/FetchProblem.vue";
import { lazyDialog } from "../ui/lazy";
import { t } from "./messages";

const RevisionsDialog = lazyDialog(() => import("./RevisionsDialog.vue"));

/** The progress bar has only the latest run's revisions. */
const props = defineProps<{ runId: string }>();
const run = useFetched(() => ask<Snapshot>("GET", atRun(props.runId)));
const open = ref(false);
</script>

<template>
  <div v-if="run.value && (run.value.revision ?? 1) > 1">
    <button class="button small" aria-haspopup="dialog" @click="open = true">
      {{ t.revisionsOf(run.value.workflow ?? "") }}
    </button>
    <RevisionsDialog v-if="open" :run="run.value" @close="open = false" />
  </div>
  <FetchProblem :of="run" />
</template>

<style scoped>
div {
  margin-bottom: 0.4rem;
}
</style>

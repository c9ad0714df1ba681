<script setup lang="ts">
import { computed } from "vue";
import type { Snapshot } from "../api/types";
import EarlierRevisions from "../revisions/EarlierRevisions.vue";
import { useFetched } from "../ui/fetched";
import FetchProblem from "../ui/FetchProblem.vue";
import { artifactsOf } from "./api";
import RunFiles from "./RunFiles.vue";

/** The snapshot has the latest run's files, which come in `known`. An earlier run's are fetched. */
const props = defineProps<{ runId: string; known: Snapshot["artifacts"] | null }>();
const fetched = useFetched(
  async () => props.known ?? artifactsOf(props.runId),
  () => props.known,
);
const files = computed(() => props.known ?? fetched.value ?? []);
</script>

<template>
  <RunFiles v-if="files.length" class="ended" :run-id :files />
  <FetchProblem :of="fetched" />
  <EarlierRevisions v-if="!known" :run-id />
</template>

<style scoped>
.ended {
  margin-bottom: 0.4rem;
  font-size: 0.8125rem;
}
</style>

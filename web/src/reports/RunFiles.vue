<script setup lang="ts">
import type { Snapshot } from "../api/types";
import { artifactUrl } from "./api";
import { t } from "./messages";
import StartFrom from "./StartFrom.vue";

defineProps<{ runId: string; files: Snapshot["artifacts"] }>();
</script>

<template>
  <div class="files">
    <span class="muted">{{ t.files }}:</span>
    <a v-for="{ name, path } in files" :key="name" :href="artifactUrl(runId, name)" download :title="path">{{
      name
    }}</a>
    <StartFrom :run-id :names="files.map((file) => file.name)" />
  </div>
</template>

<style scoped>
.files {
  display: flex;
  flex-wrap: wrap;
  align-items: center;
  gap: 0.1rem 0.6rem;
  overflow-wrap: anywhere;
}
</style>

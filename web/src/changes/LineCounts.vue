<script setup lang="ts">
import { computed } from "vue";
import { counted } from "../i18n";
import type { FileDiff } from "./api";
import { t } from "./messages";

const props = defineProps<{ files: FileDiff[] }>();
const added = computed(() => props.files.reduce((sum, file) => sum + file.added, 0));
const removed = computed(() => props.files.reduce((sum, file) => sum + file.removed, 0));
</script>

<template>
  <span v-if="added || removed" class="counts" role="img" :aria-label="t.counts(added, removed)">
    <span v-if="added" class="more-lines">+{{ counted(added) }}</span>
    <span v-if="removed" class="fewer-lines">−{{ counted(removed) }}</span>
  </span>
</template>

<style scoped>
.counts {
  display: inline-flex;
  flex: none;
  gap: 0.35rem;
  font-weight: 500;
  font-variant-numeric: tabular-nums;
}
.more-lines {
  color: var(--ok);
}
.fewer-lines {
  color: var(--danger);
}
</style>

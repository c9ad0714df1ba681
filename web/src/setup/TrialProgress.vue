<script setup lang="ts">
import { computed, useId } from "vue";
import type { ModelStatus } from "../api/types";
import { t } from "./messages";

const props = defineProps<{ progress: ModelStatus["progress"] }>();
const id = useId();
const percent = computed(() => props.progress?.total && Math.floor((100 * props.progress.done) / props.progress.total));
</script>

<template>
  <div class="trial">
    <span :id role="status">{{ progress?.label ?? t.trying }}</span>
    <span v-if="progress?.total" class="muted">{{ percent }}%</span>
    <progress v-if="progress?.total" :aria-labelledby="id" max="100" :value="percent ?? 0" />
    <progress v-else :aria-labelledby="id" />
  </div>
</template>

<style scoped>
.trial {
  display: flex;
  flex-wrap: wrap;
  justify-content: space-between;
  gap: 0.25rem;
  font-size: 0.875rem;
  overflow-wrap: anywhere;
}
progress {
  width: 100%;
  accent-color: var(--accent);
}
</style>

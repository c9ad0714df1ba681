<script setup lang="ts">
import FetchProblem from "./FetchProblem.vue";
import { t } from "./messages";

/** A line for a fetch whose first answer is still to come, or that failed. */
defineProps<{ of?: { value: unknown; problem: string; refresh: () => unknown } }>();
</script>

<template>
  <FetchProblem v-if="of?.problem" :of />
  <p v-else-if="!of?.value" class="muted loading" role="status"><span class="spinner" />{{ t.loading }}</p>
</template>

<style scoped>
.loading {
  display: flex;
  align-items: center;
  gap: 0.5rem;
  margin: 0;
  font-size: 0.8125rem;
}
</style>

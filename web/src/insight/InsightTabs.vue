<script setup lang="ts">
import { withFilter } from "./filter";
import { t } from "./messages";

defineProps<{ current?: "runs" | "metrics" }>();
</script>

<template>
  <div class="tabs" role="group" :aria-label="t.views">
    <a
      v-for="name in ['runs', 'metrics'] as const"
      :key="name"
      class="button quiet"
      :href="withFilter(`#/${name}`)"
      :aria-current="name === current ? 'page' : undefined"
      >{{ t[name] }}</a
    >
  </div>
</template>

<style scoped>
.tabs {
  display: flex;
  gap: 0.25rem;
}
.tabs [aria-current] {
  background: var(--accent-soft);
  color: var(--accent);
}
</style>

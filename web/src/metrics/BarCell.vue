<script setup lang="ts">
import type { Reading } from "./figures";

defineProps<{ reading: Reading; full: number }>();
</script>

<template>
  <td :title="reading.basis">
    {{ reading.text }}
    <div class="track" aria-hidden="true">
      <div v-if="reading.value" :style="{ width: `${(100 * reading.value) / full}%` }" />
    </div>
    <slot />
  </td>
</template>

<style scoped>
td {
  min-width: 5rem;
}
.track {
  height: 0.4rem;
  margin-top: 0.15rem;
  border-radius: 2px;
  background: var(--hover);
}
.track div {
  min-width: 2px;
  height: 100%;
  border-radius: inherit;
  background: var(--accent);
}
</style>

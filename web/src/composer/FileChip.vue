<script setup lang="ts">
import AppIcon from "../ui/AppIcon.vue";
import { sizeOf } from "./files";

defineProps<{ name: string; size: number }>();
</script>

<template>
  <span class="chip">
    <AppIcon name="attach" class="muted" />
    <span class="clipped" :title="name">{{ name }}</span>
    <span class="muted size">{{ sizeOf(size) }}</span>
    <slot />
  </span>
</template>

<style scoped>
.chip {
  display: inline-flex;
  align-items: center;
  gap: 0.35rem;
  max-width: min(100%, 18rem);
  min-height: 1.75rem;
  padding: 0 0.55rem;
  border: 1px solid var(--border);
  border-radius: 8px;
  background: var(--bg);
  font-size: 0.8125rem;
}
.chip:has(button) {
  padding-right: 0;
}
.size {
  flex: none;
}
</style>

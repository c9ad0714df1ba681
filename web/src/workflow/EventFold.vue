<script setup lang="ts">
import AppIcon from "../ui/AppIcon.vue";

defineProps<{ label: string; subject?: string; mono?: boolean; badge?: string; tone?: string; busy?: boolean }>();
const open = defineModel<boolean>("open", { default: false });
</script>

<template>
  <details :open @toggle="open = ($event.target as HTMLDetailsElement).open">
    <summary>
      <AppIcon name="chevron" class="chevron" />
      <strong>{{ label }}</strong>
      <span v-if="subject" class="clipped" :class="{ mono }">{{ subject }}</span>
      <span v-if="badge" class="badge" :class="tone">{{ badge }}</span>
      <span v-if="busy" class="spinner" />
    </summary>
    <div v-if="open" class="body"><slot /></div>
  </details>
</template>

<style scoped>
summary {
  display: flex;
  align-items: center;
  gap: 0.45rem;
  min-height: 1.75rem;
  border-radius: 6px;
  color: var(--muted);
  font-size: 0.8125rem;
  list-style: none;
}
summary::-webkit-details-marker {
  display: none;
}
summary:hover {
  color: var(--text);
}
strong {
  flex: none;
  font-weight: 600;
}
.mono {
  font-family: var(--mono);
}
[open] > summary .chevron {
  rotate: 90deg;
}
.body {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.35rem;
  margin: 0.2rem 0 0.5rem 1.4rem;
  font-size: 0.875rem;
  overflow-wrap: anywhere;
}
</style>

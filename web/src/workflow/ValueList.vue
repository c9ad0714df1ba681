<script setup lang="ts">
import type { Values } from "../api/types";
import { revealed } from "./revealed";

/** `whole`: someone decides on these, so no part is behind a scroll bar. */
defineProps<{ values?: Values | null; title?: string; whole?: boolean }>();
const asText = (value: unknown) =>
  revealed(typeof value === "string" && value.trim() ? value : JSON.stringify(value, null, 2));
</script>

<template>
  <div v-if="values && Object.keys(values).length" class="values">
    <span v-if="title" class="muted">{{ title }}</span>
    <dl class="code" :class="{ whole }" :tabindex="whole ? undefined : 0">
      <template v-for="(value, name) in values" :key="name">
        <dt class="muted">{{ revealed(String(name)) }}</dt>
        <dd>{{ asText(value) }}</dd>
      </template>
    </dl>
  </div>
</template>

<style scoped>
.values {
  font-size: 0.75rem;
}
dl {
  display: grid;
  grid-template-columns: fit-content(40%) minmax(0, 1fr);
  gap: 0.15rem 1rem;
}
.whole {
  max-height: none;
}
dd {
  margin: 0;
}
</style>

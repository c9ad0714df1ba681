<script setup lang="ts">
import { computed } from "vue";
import MarkdownText from "../chat/MarkdownText.vue";
import { revealed } from "./revealed";

const props = defineProps<{ text: string }>();
/** A sign-off's text ends with the report's output, if it has one, as indented JSON. */
const parts = computed(() => {
  const text = revealed(props.text);
  const start = text.endsWith("\n}") ? text.lastIndexOf('\n\n{\n  "') : -1;
  return start < 0 ? { summary: text } : { summary: text.slice(0, start), output: text.slice(start + 2) };
});
</script>

<template>
  <div class="report">
    <MarkdownText :text="parts.summary" whole />
    <pre v-if="parts.output" class="code">{{ parts.output }}</pre>
  </div>
</template>

<style scoped>
.report {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.5rem;
}
/* No part of a report is behind a scroll bar. */
.report :deep(:is(pre, pre code)) {
  max-height: none;
  white-space: pre-wrap;
  overflow-wrap: anywhere;
}
.report :deep(table) {
  overflow-wrap: anywhere;
}
</style>

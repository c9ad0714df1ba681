<script setup lang="ts">
import { computed } from "vue";
import DiffChunk from "./DiffChunk.vue";
import { t } from "./messages";
import { linesOf } from "./patch";

const CHUNK = 150;

const props = defineProps<{ patch: string; path: string }>();
const lines = computed(() => linesOf(props.patch, t.noNewline));
const chunks = computed(() =>
  Array.from({ length: Math.ceil(lines.value.length / CHUNK) }, (_, at) =>
    lines.value.slice(at * CHUNK, (at + 1) * CHUNK),
  ),
);
const gutter = computed(() => {
  const highest = lines.value.reduce((most, { before = 0, after = 0 }) => Math.max(most, before, after), 0);
  return `${String(highest).length + 1.5}ch`;
});
</script>

<template>
  <div v-if="lines.length" class="diff" :style="{ '--gutter': gutter }">
    <DiffChunk
      v-for="(chunk, index) in chunks"
      :key="index"
      :lines="chunk"
      :language="path.split('.').at(-1)!"
      :eager="index === 0"
    />
  </div>
</template>

<style scoped>
.diff {
  font: 0.8125rem/1.55 var(--mono);
  white-space: pre-wrap;
  overflow-wrap: anywhere;
}
</style>

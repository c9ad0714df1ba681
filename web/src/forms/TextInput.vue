<script setup lang="ts">
import { ref, watch } from "vue";
import { asText, type Notation, standsFor } from "./notation";

/** `lines`: the height at which a box for several lines starts. */
const { value, notation = asText, lines } = defineProps<{ value: unknown; notation?: Notation; lines?: number }>();
const emit = defineEmits<{ update: [value: unknown] }>();

// The box keeps its own text, as "1." and "1" are one value.
const text = ref(notation.write(value));
watch(
  () => value,
  () => standsFor(notation, text.value, value) || (text.value = notation.write(value)),
);

function onInput(event: Event): void {
  text.value = (event.target as HTMLInputElement).value;
  emit("update", notation.read(text.value));
}
</script>

<template>
  <textarea v-if="lines" class="field" :value="text" :rows="lines" :style="{ '--lines': lines }" @input="onInput" />
  <input v-else class="field" :value="text" autocomplete="off" @input="onInput" />
</template>

<style scoped>
textarea {
  display: block;
  min-height: calc(var(--lines) * 1lh + 0.85rem);
  max-height: 24rem;
  field-sizing: content;
  resize: vertical;
}
.typed {
  font-family: var(--mono);
}
</style>

<script setup lang="ts">
import { computed, useId } from "vue";
import ServerText from "../ui/ServerText.vue";
import { type Problem, useProblems } from "./form";
import ProblemNotes from "./ProblemNotes.vue";
import type { Path } from "./values";

const props = defineProps<{
  path: Path;
  label: string;
  hint?: string;
  /** "group" holds several controls; "tick" is a checkbox before its label. */
  layout?: "group" | "tick";
  /** The label is for screen readers only. */
  bare?: boolean;
  /** Why what was typed has not been taken. */
  refusal?: string | null;
}>();
const id = useId();
const found = useProblems(() => props.path);
const problems = computed<Problem[]>(() =>
  props.refusal ? [{ level: "error", message: props.refusal }] : found.value,
);
const describedBy = computed(
  () => [problems.value.length && `${id}-problems`, props.hint && `${id}-hint`].filter(Boolean).join(" ") || undefined,
);
const control = computed(() => ({
  id,
  "aria-describedby": describedBy.value,
  "aria-invalid": problems.value.some((problem) => problem.level === "error") || undefined,
}));
</script>

<template>
  <div v-if="layout === 'group'" class="frame" role="group" :aria-labelledby="id" :aria-describedby="describedBy">
    <span :id class="label" :class="{ 'sr-only': bare }">{{ label }}</span>
    <p v-if="hint" :id="`${id}-hint`" class="hint"><ServerText :text="hint" /></p>
    <ProblemNotes :id="`${id}-problems`" :problems />
    <slot :control="{}" />
  </div>
  <div v-else class="frame" :class="layout">
    <label :for="id" class="label" :class="{ 'sr-only': bare }">{{ label }}</label>
    <slot :control />
    <p v-if="hint" :id="`${id}-hint`" class="hint"><ServerText :text="hint" /></p>
    <ProblemNotes :id="`${id}-problems`" :problems />
  </div>
</template>

<style scoped>
.frame {
  position: relative;
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.25rem;
  font-size: 0.875rem;
}
.label {
  font-weight: 600;
}
.hint {
  margin: 0;
  color: var(--muted);
  font-size: 0.8125rem;
  line-height: 1.4;
  overflow-wrap: anywhere;
}
.tick {
  grid-template-columns: auto minmax(0, 1fr);
  gap: 0 0.4rem;
  align-items: center;
}
.tick > * {
  grid-column: 2;
}
.tick > :deep(input) {
  grid-area: 1 / 1;
}
.frame :deep([aria-invalid]) {
  border-color: var(--danger);
}
</style>

<script setup lang="ts">
import { nextTick, useTemplateRef, watch } from "vue";
import type { Lit } from "../../canvas/types";
import { litOf, type RunPath } from "../../live/path";
import type { Editing } from "../editing";
import DryRun from "./DryRun.vue";
import { t } from "./messages";
import RealRun from "./RealRun.vue";
import { Trial } from "./trial";
import TrialForm from "./TrialForm.vue";

const props = defineProps<{ editing: Editing }>();
const lit = defineModel<Lit | null>("lit");
const root = useTemplateRef("root");
const trial = Trial.of(props.editing);
const light = (path?: RunPath | null) => (lit.value = path ? litOf(path) : null);

watch(() => trial.dry?.path, light);
// Each step takes away the button that was pressed, and must not leave the keyboard nowhere.
watch([() => trial.dry, () => trial.real], async ([dry, real]) => {
  if (!dry && !real) light();
  await nextTick();
  if (document.activeElement === document.body) root.value?.focus({ preventScroll: true });
});
</script>

<template>
  <section ref="root" class="trial" :aria-label="t.title" tabindex="-1">
    <RealRun v-if="trial.real" :key="trial.real.conversation" :editing :trial :real="trial.real" @path="light" />
    <DryRun v-else-if="trial.dry" :editing :trial :dry="trial.dry" />
    <TrialForm v-else :editing :trial />
  </section>
</template>

<style scoped>
.trial {
  padding: 0.75rem 1rem 1rem;
  outline: 0;
  font-size: 0.875rem;
  overflow-wrap: anywhere;
}
.trial :deep(.stack) {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.65rem;
}
.trial :deep(.buttons) {
  display: flex;
  flex-wrap: wrap;
  align-items: center;
  gap: 0.4rem;
}
.trial :deep(.stack > :is(p, h3)),
.trial :deep(.buttons > h3) {
  margin: 0;
  font-size: inherit;
}
</style>

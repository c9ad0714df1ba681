<script setup lang="ts">
import type { Schemas } from "../api/types";
import { timeOf } from "../i18n";
import ValueList from "../workflow/ValueList.vue";
import { t } from "./messages";

/** `beforeFeedback`: there people may expect them to be taken back. */
defineProps<{ effects: Schemas["PastEffect"][]; beforeFeedback?: boolean }>();
</script>

<template>
  <div class="note warn past-effects" role="note">
    <strong>{{ beforeFeedback ? t.notUndone : t.doneBefore }}</strong>
    <div v-for="(effect, index) in effects" :key="index">
      {{ (effect.unsure ? t.maybeDone : t.done)(effect.name, effect.run_id) }}
      <template v-if="effect.at"> · {{ timeOf(effect.at * 1000) }}</template>
      <ValueList :values="effect.arguments" />
    </div>
    <span v-if="!beforeFeedback && effects.every((it) => !it.unsure)">{{ t.notAgain }}</span>
  </div>
</template>

<style scoped>
.past-effects {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.35rem;
  white-space: normal;
  overflow-wrap: anywhere;
}
</style>

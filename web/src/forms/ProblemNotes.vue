<script setup lang="ts">
import ServerText from "../ui/ServerText.vue";
import type { Problem } from "./form";
import { t } from "./messages";

defineProps<{ problems: Problem[]; numbered?: boolean }>();
</script>

<template>
  <div v-if="problems.length" class="problems">
    <p
      v-for="(problem, index) in problems"
      :key="index"
      class="note"
      :class="problem.level === 'error' ? 'error' : 'warn'"
    >
      <ServerText :text="numbered && problem.line ? t.atLine(problem.line, problem.message) : problem.message" />
    </p>
  </div>
</template>

<style scoped>
.problems {
  display: grid;
  gap: 0.25rem;
}
.note {
  padding: 0.3rem 0.6rem;
  font-size: 0.8125rem;
}
</style>

<script setup lang="ts">
import { computed } from "vue";
import type { Problem } from "../canvas/types";
import ServerText from "../ui/ServerText.vue";
import { t } from "./messages";

const props = defineProps<{ problems: Problem[] }>();
defineEmits<{ show: [problem: Problem] }>();
const errors = computed(() => props.problems.filter((it) => it.level === "error"));
const warnings = computed(() => props.problems.filter((it) => it.level !== "error"));
</script>

<template>
  <section :aria-label="t.problems">
    <details open>
      <summary>
        <span v-if="errors.length" class="badge error">{{ t.errors(errors.length) }}</span>
        <span v-if="warnings.length" class="badge warn">{{ t.warnings(warnings.length) }}</span>
        <span v-if="!problems.length" class="muted">{{ t.noProblems }}</span>
      </summary>
      <ul v-if="problems.length">
        <li v-for="(problem, index) in [...errors, ...warnings]" :key="index">
          <button @click="$emit('show', problem)">
            <b :class="problem.level">{{ index < errors.length ? t.levels.error : t.levels.warning }}</b>
            <span><ServerText :text="problem.message" /></span>
            <span v-if="problem.line" class="muted line">{{ t.line(problem.line) }}</span>
          </button>
        </li>
      </ul>
    </details>
  </section>
</template>

<style scoped>
section {
  flex: none;
  border-top: 1px solid var(--border);
  font-size: 0.8125rem;
}
summary {
  padding: 0.25rem 0.75rem;
  outline-offset: -2px;
}
.badge {
  margin-right: 0.25rem;
}
ul {
  max-height: 6.5rem;
  margin: 0;
  padding: 0;
  overflow-y: auto;
  list-style: none;
}
button {
  display: flex;
  gap: 0.5rem;
  width: 100%;
  padding: 0.15rem 0.75rem;
  border: 0;
  outline-offset: -2px;
  background: none;
  text-align: left;
  overflow-wrap: anywhere;
  cursor: pointer;
}
button:hover {
  background: var(--hover);
}
b {
  flex: none;
  color: var(--warn);
  font-weight: 600;
}
b.error {
  color: var(--danger);
}
.line {
  flex: none;
  margin-left: auto;
}
</style>

<script setup lang="ts">
import { computed } from "vue";
import ExportButton from "../bundles/ExportButton.vue";
import { linkToWorkflow } from "../shell/address";
import ServerText from "../ui/ServerText.vue";
import { t as workflow } from "../workflow/messages";
import type { Entry } from "./calls";
import { t } from "./messages";

const props = defineProps<{ entry: Entry }>();
defineEmits<{ duplicate: []; delete: [] }>();
const errors = computed(() => props.entry.problems.filter((problem) => problem.level === "error").length);
const warnings = computed(() => props.entry.problems.length - errors.value);
</script>

<template>
  <li class="card">
    <div class="line">
      <h2>
        <a :href="linkToWorkflow(entry.name)">{{ entry.name }}</a>
      </h2>
      <span class="badge">{{ workflow.sources[entry.source] }}</span>
      <span v-if="!entry.published" class="badge warn">{{ t.draft }}</span>
      <span v-else-if="entry.draft" class="badge warn">{{ t.unpublished }}</span>
    </div>
    <p v-if="entry.description" class="about">{{ entry.description }}</p>
    <details v-if="entry.problems.length">
      <summary :class="errors ? 'error' : 'warn'">{{ t.problems(errors, warnings) }}</summary>
      <p
        v-for="(problem, index) in entry.problems"
        :key="index"
        class="note"
        :class="problem.level === 'error' ? 'error' : 'warn'"
      >
        <strong>{{ workflow.line(problem.line) }}</strong> <ServerText :text="problem.message" />
      </p>
    </details>
    <p class="line facts muted">
      <span v-if="entry.stages.length">{{ t.stages(entry.stages.length) }}</span>
      <span v-for="tag in entry.tags" :key="tag">#{{ tag }}</span>
    </p>
    <div class="line choices" role="group" :aria-label="entry.name">
      <a class="button small" :href="linkToWorkflow(entry.name)">{{ t.open }}</a>
      <button class="button quiet small" @click="$emit('duplicate')">{{ t.duplicate }}</button>
      <ExportButton :name="entry.name" />
      <button v-if="entry.source !== 'built-in'" class="button quiet small" @click="$emit('delete')">
        {{ t.delete }}
      </button>
    </div>
  </li>
</template>

<style scoped>
li {
  display: flex;
  flex-direction: column;
  gap: 0.4rem;
  font-size: 0.875rem;
  overflow-wrap: anywhere;
}
h2,
p {
  margin: 0;
}
h2 {
  font-size: 1rem;
}
h2 a {
  color: inherit;
  text-decoration: none;
}
h2 a:hover {
  text-decoration: underline;
}
.line {
  display: flex;
  flex-wrap: wrap;
  align-items: center;
  gap: 0.2rem 0.4rem;
}
.about {
  display: -webkit-box;
  overflow: hidden;
  -webkit-box-orient: vertical;
  -webkit-line-clamp: 4;
}
summary.error {
  color: var(--danger);
}
summary.warn {
  color: var(--warn);
}
.note {
  margin-top: 0.35rem;
}
.facts {
  column-gap: 0.65rem;
  margin-top: auto;
  font-size: 0.8125rem;
}
</style>

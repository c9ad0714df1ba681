<script setup lang="ts">
import type { ListedWorkflow } from "../api/types";
import { t as engine } from "../engine/messages";
import ServerText from "../ui/ServerText.vue";
import { t } from "./messages";

defineProps<{ workflow: ListedWorkflow }>();
const gateName = (gate: string) => t.gates[gate as keyof typeof t.gates] ?? gate;
</script>

<template>
  <div class="preview" role="group" tabindex="0" :aria-label="workflow.name">
    <p>
      {{ workflow.description }} <span class="badge">{{ t.sources[workflow.source] }}</span>
    </p>
    <p
      v-for="(problem, index) in workflow.problems"
      :key="index"
      class="note"
      :class="problem.level === 'error' ? 'error' : 'warn'"
    >
      <strong>{{ t.line(problem.line) }}</strong> <ServerText :text="problem.message" />
    </p>
    <ol v-if="workflow.stages.length" :aria-label="t.stages">
      <li v-for="stage in workflow.stages" :key="stage.id">
        <div class="head">
          <strong>{{ stage.name }}</strong>
          <span v-if="stage.kind !== 'chat'" class="badge">{{ engine.kinds[stage.kind] ?? stage.kind }}</span>
          <span v-if="stage.read_only" class="badge">{{ t.readOnly }}</span>
          <span v-for="gate in stage.gates" :key="gate" class="badge gate">{{ gateName(gate) }}</span>
        </div>
        <div class="muted">{{ stage.goal }}</div>
      </li>
    </ol>
  </div>
</template>

<style scoped>
.preview {
  padding: 0.75rem 1rem;
  font-size: 0.8125rem;
  line-height: 1.45;
  outline-offset: -2px;
  overflow-wrap: anywhere;
}
p {
  margin: 0 0 0.65rem;
  font-size: inherit;
}
ol {
  margin: 0;
  padding-left: 1.4rem;
}
li + li {
  margin-top: 0.5rem;
}
.head {
  display: flex;
  flex-wrap: wrap;
  align-items: baseline;
  gap: 0.15rem 0.3rem;
}
.gate {
  background: var(--accent-soft);
  color: var(--accent);
}
</style>

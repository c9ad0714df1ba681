<script setup lang="ts">
import type { Schemas } from "../api/types";
import { optionLabel } from "../forms/labels";
import ProblemNotes from "../forms/ProblemNotes.vue";
import { t } from "./messages";
import UsedBy from "./UsedBy.vue";

defineProps<{ agent: Schemas["ListedAgent"]; usedBy?: string[]; unsaved: boolean }>();
defineEmits<{ open: [] }>();
</script>

<template>
  <article class="card" :aria-label="agent.name">
    <header>
      <h2 class="clipped">{{ agent.name }}</h2>
      <span v-if="agent.agent" class="badge">{{ optionLabel("template", agent.agent.template ?? "business") }}</span>
      <span v-else-if="agent.problems.length" class="badge error">{{ t.broken }}</span>
      <span v-else-if="agent.versions.length" class="badge warn">{{ t.deleted }}</span>
      <span v-if="unsaved" class="badge warn">{{ t.unsaved }}</span>
      <button class="button small" @click="$emit('open')">
        {{ agent.agent || agent.problems.length || !agent.versions.length ? t.edit : t.restore }}
      </button>
    </header>
    <p v-if="agent.agent?.instructions" class="clipped">{{ agent.agent.instructions }}</p>
    <p v-if="agent.versions.length" class="muted">{{ t.versions(agent.versions[0]!, agent.versions.at(-1)!) }}</p>
    <UsedBy v-if="agent.versions.length || agent.problems.length" :workflows="usedBy" />
    <ProblemNotes :problems="agent.problems" numbered />
  </article>
</template>

<style scoped>
article {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.2rem;
}
header {
  display: flex;
  align-items: center;
  gap: 0.5rem;
}
h2 {
  margin: 0;
  font-size: 1rem;
}
.button {
  flex: none;
  margin-left: auto;
}
p {
  margin: 0;
  font-size: 0.875rem;
}
</style>

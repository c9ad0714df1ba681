<script setup lang="ts">
import { computed } from "vue";
import type { Schemas } from "../api/types";
import { t as engine } from "../engine/messages";
import { percent } from "../i18n";
import { linkTo } from "../shell/address";
import ServerText from "../ui/ServerText.vue";
import ValueList from "../workflow/ValueList.vue";
import { t } from "./messages";

const { trial } = defineProps<{ trial: Schemas["AgentTrial"] }>();
const output = computed(() => {
  const shown = trial.decision ? ["label", "confidence", "reason"] : [];
  return Object.fromEntries(Object.entries(trial.run.outputs?.trial ?? {}).filter(([name]) => !shown.includes(name)));
});
</script>

<template>
  <div class="result">
    <template v-if="trial.decision">
      <p class="head">
        <strong v-if="trial.decision.label">{{ trial.decision.label }}</strong>
        <span class="badge" :class="{ warn: trial.decision.chosen }">{{
          engine.confidence(percent(trial.decision.confidence))
        }}</span>
      </p>
      <p>{{ trial.decision.reason }}</p>
      <p v-if="trial.decision.chosen" class="muted">{{ engine.unsure(trial.decision.chosen) }}</p>
    </template>
    <p v-else-if="trial.kept && trial.run.history?.length">{{ trial.run.history[0]?.summary }}</p>
    <ValueList :values="output" />
    <p v-if="trial.run.status === 'waiting'" class="note warn">{{ t.waits }}</p>
    <p v-else-if="trial.run.status !== 'done'" class="note error">
      <ServerText :text="trial.run.detail || t.unfinished" />
    </p>
    <a v-if="trial.kept" :href="linkTo(trial.run.conversation_id)" target="_blank">{{ t.openConversation }}</a>
  </div>
</template>

<style scoped>
.result {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.4rem;
  font-size: 0.875rem;
}
p {
  margin: 0;
  white-space: pre-wrap;
  overflow-wrap: anywhere;
}
.head {
  display: flex;
  align-items: baseline;
  gap: 0.5rem;
  font-size: 1rem;
}
</style>

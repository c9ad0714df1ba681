<script setup lang="ts">
import { nextTick, ref, shallowRef, useTemplateRef } from "vue";
import type { Schemas } from "../api/types";
import SchemaGate from "../forms/SchemaGate.vue";
import AppIcon from "../ui/AppIcon.vue";
import { useAttempt } from "../ui/attempt";
import ServerText from "../ui/ServerText.vue";
import AgentCard from "./AgentCard.vue";
import AgentEditor from "./AgentEditor.vue";
import { type AgentDocument, agentsApi } from "./api";
import { t } from "./messages";
import TemplateChoice from "./TemplateChoice.vue";

const agents = shallowRef<Schemas["ListedAgent"][] | null>(null);
const templates = shallowRef<Schemas["AgentTemplate"][]>([]);
const uses = shallowRef(new Map<string, string[]>());
const opened = shallowRef<AgentDocument | null>(null);
const choosing = ref(false);
const adder = useTemplateRef("adder");
const [loading, opening] = [useAttempt(), useAttempt()];

const load = () =>
  loading.run(async () => {
    const lists = await Promise.all([agentsApi.list(), agentsApi.uses(), agentsApi.templates()]);
    [agents.value, uses.value, templates.value] = lists;
  });
void load();

const open = (name: string) => opening.run(async () => (opened.value = await agentsApi.open(name)));

function begin(template: string): void {
  choosing.value = false;
  opened.value = { name: "", source: "", agent: { template }, hash: null, version: null, problems: [] };
}

async function close(): Promise<void> {
  opened.value = null;
  void load();
  await nextTick();
  adder.value?.focus();
}
</script>

<template>
  <div class="scroller">
    <SchemaGate v-if="opened" v-slot="{ schema }">
      <AgentEditor :opened :schema :uses @close="close" />
    </SchemaGate>
    <div v-else class="column list">
      <div class="top">
        <p class="muted">{{ t.about }}</p>
        <button ref="adder" class="button primary" :disabled="!templates.length" @click="choosing = true">
          <AppIcon name="plus" />{{ t.newAgent }}
        </button>
      </div>
      <p v-if="opening.problem" class="note error" role="alert"><ServerText :text="opening.problem" /></p>
      <div v-if="loading.problem" class="centered">
        <p class="note error" role="alert"><ServerText :text="loading.problem" /></p>
        <button class="button" @click="load">{{ t.retry }}</button>
      </div>
      <div v-else-if="!agents" class="centered"><span class="spinner" /></div>
      <div v-else-if="!agents.length" class="centered muted">
        <p>{{ t.none }}</p>
      </div>
      <AgentCard
        v-for="agent in agents"
        :key="agent.name"
        :agent
        :used-by="uses.get(agent.name)"
        @open="open(agent.name)"
      />
    </div>
    <TemplateChoice v-if="choosing" :templates @choose="begin" @close="choosing = false" />
  </div>
</template>

<style scoped>
.scroller {
  flex: 1;
  padding-block: 0.25rem 2rem;
  overflow-y: auto;
}
.list {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.75rem;
}
.top {
  display: flex;
  align-items: center;
  gap: 1rem;
}
.top p {
  flex: 1;
  margin: 0;
}
</style>

<script setup lang="ts">
import { computed, nextTick, ref, shallowRef, useTemplateRef } from "vue";
import type { Schemas } from "../api/types";
import SchemaGate from "../forms/SchemaGate.vue";
import AppIcon from "../ui/AppIcon.vue";
import { useAttempt } from "../ui/attempt";
import { useDraft } from "../ui/drafts";
import ServerText from "../ui/ServerText.vue";
import AgentCard from "./AgentCard.vue";
import AgentEditor from "./AgentEditor.vue";
import { agentsApi } from "./api";
import { t } from "./messages";
import TemplateChoice from "./TemplateChoice.vue";
import { isDirty, NO_AGENT, unchanged, type Work, workOn } from "./work";

const agents = shallowRef<Schemas["ListedAgent"][] | null>(null);
const templates = shallowRef<Schemas["AgentTemplate"][]>([]);
const uses = shallowRef(new Map<string, string[]>());
const works = useDraft<Work[]>("agents", []);
const opened = computed(() => works.value.find((work) => work.open));
const workFor = (name: string) => works.value.find((work) => work.saved.name === name);
const unsaved = computed(() => works.value.filter(isDirty));
/** New ones, and those whose file has gone. */
const unlisted = computed(() =>
  unsaved.value.filter((work) => !agents.value?.some((it) => it.name === work.saved.name)),
);
const cardFor = ({ name }: Work) => ({
  name: name || t.newAgent,
  version: null,
  versions: [],
  agent: null,
  problems: [],
});
const choosing = ref(false);
const adder = useTemplateRef("adder");
const [loading, opening] = [useAttempt(), useAttempt()];

const load = () =>
  loading.run(async () => {
    const lists = await Promise.all([agentsApi.list(), agentsApi.uses(), agentsApi.templates()]);
    [agents.value, uses.value, templates.value] = lists;
  });
void load();

/** Unsaved changes open at once, on top of what they began from, so that a save finds what has changed since. */
const open = (name: string) =>
  opening.run(async () => {
    const work = workFor(name);
    if (work && isDirty(work)) return void (work.open = true);
    const saved = await agentsApi.open(name);
    if (work) Object.assign(work, unchanged(saved), { open: true });
    else works.value.push({ ...workOn(saved), open: true });
  });

// The page opens where it was left, but on the file as it is now.
if (opened.value?.saved.name && !isDirty(opened.value)) {
  const left = opened.value;
  left.open = false;
  void open(left.name);
}

function begin(template: string): void {
  choosing.value = false;
  works.value.push({ ...workOn({ ...NO_AGENT, agent: { template } }), open: true });
}

async function close(): Promise<void> {
  for (const work of works.value) work.open = false;
  works.value = works.value.filter((work) => isDirty(work) || (work.saved.name && work.trial.task));
  void load();
  await nextTick();
  adder.value?.focus();
}
</script>

<template>
  <div class="scroller">
    <SchemaGate v-if="opened" v-slot="{ schema }">
      <AgentEditor
        :key="opened.id"
        :model-value="opened"
        :schema
        :uses
        @set-aside="works.push($event)"
        @close="close"
      />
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
      <div v-else-if="!agents.length && !unlisted.length" class="centered muted">
        <p>{{ t.none }}</p>
      </div>
      <AgentCard
        v-for="work in agents && unlisted"
        :key="work.id"
        :agent="cardFor(work)"
        unsaved
        @open="work.open = true"
      />
      <AgentCard
        v-for="agent in agents"
        :key="agent.name"
        :agent
        :used-by="uses.get(agent.name)"
        :unsaved="unsaved.some((work) => work.saved.name === agent.name)"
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

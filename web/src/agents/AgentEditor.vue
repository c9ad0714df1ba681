<script setup lang="ts">
import { onMounted, ref, shallowRef, useTemplateRef } from "vue";
import { ApiError } from "../api/client";
import type { Schemas } from "../api/types";
import { withFallback } from "../canvas/edits";
import FieldFrame from "../forms/FieldFrame.vue";
import { provideForm } from "../forms/form";
import ObjectFields from "../forms/ObjectFields.vue";
import ProblemNotes from "../forms/ProblemNotes.vue";
import type { WorkflowSchema } from "../forms/schema";
import { inFormWords } from "../forms/wording";
import BrokenWorkflows from "../library/BrokenWorkflows.vue";
import type { Broken } from "../library/calls";
import AppIcon from "../ui/AppIcon.vue";
import { useAttempt } from "../ui/attempt";
import ConfirmDialog from "../ui/ConfirmDialog.vue";
import ServerText from "../ui/ServerText.vue";
import AgentConflict from "./AgentConflict.vue";
import AgentHistory from "./AgentHistory.vue";
import { type AgentDocument, agentsApi, type AgentText } from "./api";
import { useAgentDraft } from "./draft";
import { t } from "./messages";
import TrialBox from "./TrialBox.vue";
import UsedBy from "./UsedBy.vue";
import { copyOf, NO_AGENT, unchanged, type Work } from "./work";

const props = defineProps<{ schema: WorkflowSchema; uses: Map<string, string[]> }>();
const model = defineModel<Work>({ required: true });
/** It is changed in place. Each work gets an editor of its own. */
const work = model.value;
const emit = defineEmits<{ close: []; setAside: [copy: Work] }>();
const draft = useAgentDraft(work);
const unplaced = provideForm({
  schema: props.schema,
  problems: () => draft.problems.map((it) => (work.agent ? inFormWords(it, {}, "AgentSpec") : it)),
  renamed: (path, from, to) => path[0] === "labels" && (work.agent = withFallback(work.agent, [], from, to)),
  looseRows: { get: (place) => work.rows[place], set: (place, rows) => (work.rows[place] = rows) },
});
const attempt = useAttempt();
const asking = ref<"history" | "discard" | null>(null);
/** A save or, with no text, a deletion, and the workflows that it would break. */
const change = shallowRef<{ text: AgentText | null; broken: Broken[] } | null>(null);
const theirs = shallowRef<AgentDocument | null>(null);
const heading = useTemplateRef("heading");
onMounted(() => heading.value?.focus());

const propose = (text: AgentText | null) =>
  attempt.run(async () => {
    void draft.validate();
    const broken = await agentsApi.breakage(work.name.trim(), text);
    if (text && !broken.length) await save(text);
    else change.value = { text, broken };
  });

async function save(text: AgentText): Promise<void> {
  try {
    await draft.save(text);
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 409 && work.saved.name)) throw error;
    theirs.value = await agentsApi.open(work.name).catch((error) => {
      if (error instanceof ApiError && error.status === 404) return { ...NO_AGENT, name: work.name };
      throw error;
    });
  }
}

async function remove(): Promise<void> {
  await agentsApi.remove(work.name, work.saved.hash!);
  emit("close");
}

function saveOverTheirs(parts: Partial<Work>): void {
  theirs.value = null;
  draft.replace(parts);
  void propose(draft.text);
}

/** Unsaved changes are set aside as a new agent. */
function load(parts: Partial<Work>): void {
  if (draft.dirty) emit("setAside", copyOf(work));
  [theirs.value, asking.value] = [null, null];
  draft.replace(parts);
}

const loadEarlier = ({ agent, source }: Schemas["EarlierAgent"]) => load({ agent, source, rows: {} });

function discard(): void {
  draft.replace(unchanged(work.saved));
  if (!work.saved.name) emit("close");
}
</script>

<template>
  <div class="editor">
    <div class="top">
      <div class="bar">
        <button class="button quiet icon" :aria-label="t.back" :title="t.back" @click="$emit('close')">
          <AppIcon name="chevron" />
        </button>
        <h2 ref="heading" class="clipped" tabindex="-1">{{ work.saved.name || t.newAgent }}</h2>
        <span class="muted" role="status">{{
          draft.dirty ? t.unsaved : work.saved.version ? t.savedAs(work.saved.version) : ""
        }}</span>
        <button class="button quiet" :disabled="!draft.dirty" @click="asking = 'discard'">{{ t.discard }}</button>
        <button v-if="work.saved.name" class="button quiet" @click="asking = 'history'">{{ t.history }}</button>
        <button v-if="work.saved.hash" class="button danger" @click="propose(null)">{{ t.remove }}</button>
        <button class="button primary" form="agent">{{ t.save }}</button>
      </div>
      <p v-if="attempt.problem" class="note error" role="alert"><ServerText :text="attempt.problem" /></p>
    </div>
    <form id="agent" :key="draft.generation" @submit.prevent="propose(draft.text)">
      <UsedBy v-if="work.saved.name" :workflows="uses.get(work.name)" />
      <FieldFrame v-else v-slot="{ control }" :path="[]" :label="t.name" :hint="t.nameHint">
        <input
          v-bind="control"
          v-model="work.name"
          class="field"
          required
          pattern=".*\S.*"
          maxlength="64"
          autocomplete="off"
        />
      </FieldFrame>
      <ProblemNotes :problems="unplaced" :numbered="!work.agent" />
      <ObjectFields v-if="work.agent" model="AgentSpec" :path="[]" :value="work.agent" @update="work.agent = $event" />
      <FieldFrame v-else v-slot="{ control }" :path="[]" :label="t.source" :hint="t.sourceHint">
        <textarea v-bind="control" v-model="work.source" class="field source" rows="16" spellcheck="false" />
      </FieldFrame>
    </form>
    <TrialBox
      v-model:task="work.trial.task"
      v-model:output="work.trial.output"
      :text="draft.text"
      @refused="draft.validate"
    />

    <ConfirmDialog
      v-if="asking === 'discard'"
      :title="t.discardTitle"
      :verb="t.discard"
      :work="discard"
      danger
      @close="asking = null"
    />
    <AgentHistory
      v-if="asking === 'history'"
      :name="work.name"
      :dirty="draft.dirty"
      @choose="loadEarlier"
      @close="asking = null"
    />
    <ConfirmDialog
      v-if="change"
      :title="change.text ? t.saveTitle(work.name) : t.removeTitle(work.name)"
      :verb="change.text ? t.saveAnyway : t.remove"
      :work="() => (change!.text ? save(change!.text) : remove())"
      danger
      @close="change = null"
    >
      <BrokenWorkflows :workflows="change.broken" />
      <UsedBy v-if="!change.broken.length" :workflows="uses.get(work.name)" />
      <p>{{ change.text ? t.runsAtOnce : t.versionsStay(work.name) }}</p>
    </ConfirmDialog>
    <AgentConflict
      v-else-if="theirs"
      :work
      :theirs
      @save="saveOverTheirs"
      @take="load(unchanged(theirs))"
      @close="theirs = null"
    />
  </div>
</template>

<style scoped>
.editor {
  display: grid;
  grid-template-columns: repeat(auto-fit, minmax(min(100%, max(22rem, 40%)), 1fr));
  gap: 0.75rem 1.5rem;
  align-items: start;
  max-width: 66rem;
  margin-inline: auto;
  padding-inline: 1rem;
}
.top {
  position: sticky;
  top: -0.25rem;
  z-index: 1;
  display: grid;
  grid-column: 1 / -1;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.5rem;
  padding-block: 0.25rem 0.5rem;
  border-bottom: 1px solid var(--border);
  background: var(--bg);
}
.bar {
  display: flex;
  flex-wrap: wrap;
  align-items: center;
  justify-content: flex-end;
  gap: 0.25rem 0.5rem;
  font-size: 0.8125rem;
}
.bar svg {
  rotate: 180deg;
}
h2 {
  flex: 1 1 4rem;
  margin: 0;
  outline: none;
  font-size: 1.05rem;
}
form {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.9rem;
}
.source {
  font-family: var(--mono);
}
</style>

<script setup lang="ts">
import { onMounted, ref, useTemplateRef } from "vue";
import { ApiError } from "../api/client";
import FieldFrame from "../forms/FieldFrame.vue";
import { provideForm } from "../forms/form";
import ObjectFields from "../forms/ObjectFields.vue";
import ProblemNotes from "../forms/ProblemNotes.vue";
import type { WorkflowSchema } from "../forms/schema";
import AppIcon from "../ui/AppIcon.vue";
import { useAttempt } from "../ui/attempt";
import ModalDialog from "../ui/ModalDialog.vue";
import ServerText from "../ui/ServerText.vue";
import { type AgentDocument, agentsApi } from "./api";
import { useDraft } from "./draft";
import { t } from "./messages";
import TrialBox from "./TrialBox.vue";
import { useUnsaved } from "./unsaved";
import UsedBy from "./UsedBy.vue";

const props = defineProps<{ opened: AgentDocument; schema: WorkflowSchema; uses: Map<string, string[]> }>();
const emit = defineEmits<{ close: [] }>();
const draft = useDraft(props.opened);
const unplaced = provideForm({ schema: props.schema, problems: () => draft.problems });
const { answer, mayLeave } = useUnsaved(() => draft.dirty);
const attempt = useAttempt();
const asking = ref<"delete" | "conflict" | null>(null);
const heading = useTemplateRef("heading");
onMounted(() => heading.value?.focus());

const act = (work: () => Promise<unknown>) =>
  attempt.run(async () => {
    asking.value = null;
    await work();
  });

const save = () =>
  act(async () => {
    void draft.validate();
    try {
      await draft.save();
    } catch (error) {
      if (error instanceof ApiError && error.status === 409 && draft.saved.name) asking.value = "conflict";
      else throw error;
    }
  });
const takeTheirs = () => act(async () => draft.adopt(await agentsApi.open(draft.name)));
const keepMine = () => act(async () => draft.save((await agentsApi.open(draft.name)).hash));
const remove = () => act(() => agentsApi.remove(draft.name, draft.saved.hash!).then(() => emit("close")));
const back = async () => (await mayLeave()) && emit("close");
</script>

<template>
  <div class="editor">
    <div class="top">
      <div class="bar">
        <button class="button quiet icon" :aria-label="t.back" :title="t.back" @click="back">
          <AppIcon name="chevron" />
        </button>
        <h2 ref="heading" class="clipped" tabindex="-1">{{ draft.saved.name || t.newAgent }}</h2>
        <span class="muted" role="status">{{
          draft.dirty ? t.unsaved : draft.saved.version ? t.savedAs(draft.saved.version) : ""
        }}</span>
        <button v-if="draft.saved.hash" class="button danger" @click="asking = 'delete'">{{ t.remove }}</button>
        <button class="button primary" form="agent">{{ t.save }}</button>
      </div>
      <p v-if="attempt.problem" class="note error" role="alert"><ServerText :text="attempt.problem" /></p>
    </div>
    <form id="agent" @submit.prevent="save">
      <UsedBy v-if="draft.saved.name" :workflows="uses.get(draft.name)" />
      <FieldFrame v-else v-slot="{ control }" :path="[]" :label="t.name" :hint="t.nameHint">
        <input
          v-bind="control"
          v-model="draft.name"
          class="field"
          required
          pattern=".*\S.*"
          maxlength="64"
          autocomplete="off"
        />
      </FieldFrame>
      <ProblemNotes :problems="unplaced" :numbered="!draft.agent" />
      <ObjectFields
        v-if="draft.agent"
        model="AgentSpec"
        :path="[]"
        :value="draft.agent"
        @update="draft.agent = $event"
      />
      <FieldFrame v-else v-slot="{ control }" :path="[]" :label="t.source" :hint="t.sourceHint">
        <textarea v-bind="control" v-model="draft.source" class="field source" rows="16" spellcheck="false" />
      </FieldFrame>
    </form>
    <TrialBox :text="draft.text" @refused="draft.validate" />

    <ModalDialog v-if="answer" :title="t.leaveTitle" @close="answer?.(false)">
      <div class="actions">
        <button class="button" @click="answer(false)">{{ t.stay }}</button>
        <button class="button danger" @click="answer(true)">{{ t.discard }}</button>
      </div>
    </ModalDialog>
    <ModalDialog v-if="asking === 'conflict'" :title="t.conflictTitle" @close="asking = null">
      <p>{{ t.conflict }}</p>
      <div class="actions">
        <button class="button" @click="asking = null">{{ t.cancel }}</button>
        <button class="button" @click="takeTheirs">{{ t.takeTheirs }}</button>
        <button class="button primary" @click="keepMine">{{ t.keepMine }}</button>
      </div>
    </ModalDialog>
    <ModalDialog v-if="asking === 'delete'" :title="t.removeTitle(draft.name)" @close="asking = null">
      <UsedBy :workflows="uses.get(draft.name)" />
      <p>{{ t.versionsStay(draft.name) }}</p>
      <div class="actions">
        <button class="button" @click="asking = null">{{ t.cancel }}</button>
        <button class="button danger" @click="remove">{{ t.remove }}</button>
      </div>
    </ModalDialog>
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

<script setup lang="ts">
import { computed } from "vue";
import { ask } from "../../api/client";
import type { Schemas } from "../../api/types";
import { followName } from "../../canvas/edits";
import { kindOf } from "../../canvas/kinds";
import { kindTitle } from "../../canvas/messages";
import FieldFrame from "../../forms/FieldFrame.vue";
import { provideForm, type Variable } from "../../forms/form";
import ObjectFields from "../../forms/ObjectFields.vue";
import ProblemNotes from "../../forms/ProblemNotes.vue";
import type { WorkflowSchema } from "../../forms/schema";
import { narrowed, type Values, valuesOf } from "../../forms/values";
import { inFormWords } from "../../forms/wording";
import { ignoreEcho } from "../../ui/echo";
import type { Editing } from "../editing";
import { t } from "./messages";
import type { LibraryNames } from "./names";
import StageId from "./StageId.vue";

/** The form of the stage at `index` or, at -1, of the workflow. */
const { editing, schema, stages, index, library } = defineProps<{
  editing: Editing;
  schema: WorkflowSchema;
  stages: Values[];
  index: number;
  library: LibraryNames;
}>();
const stage = computed(() => stages[index]);
const id = computed(() => String(stage.value?.id));
const kind = computed(() => String(stage.value?.kind ?? "chat"));
const path = index < 0 ? [] : ["stages", index];
const model = computed(() => (stage.value ? kindOf(stage.value).model : "Workflow"));
const values = computed(() => stage.value ?? editing.data);
const choices = computed(() =>
  stages.flatMap(({ id, name }) =>
    typeof id === "string" ? [{ value: id, label: name && name !== id ? `${name} (${id})` : id }] : [],
  ),
);

function suggestions(key: string): string[] {
  const files = editing.saved.files.map((file) => file.path);
  if (key === "tools") return schema.tools;
  if (key === "tool") return schema.tools.filter((name) => name !== "run_command");
  if (key === "workflow") return library.workflows;
  if (key === "renderer") return files.flatMap((file) => /^renderers\/([^/]+)\.vue$/.exec(file)?.[1] ?? []);
  return key === "instructions_file" ? files.filter((file) => /\.(md|txt)$/.test(file)) : [];
}

async function variables(): Promise<Variable[]> {
  const body = { source: editing.source, name: editing.name, stage: id.value };
  return (await ask<Schemas["Variables"]>("POST", "/workflow/variables", { body })).variables;
}

function remove(click: MouseEvent): void {
  ignoreEcho(click);
  editing.removeStage(id.value);
}

const unplaced = provideForm({
  schema,
  // The workflow's form also shows the problems of a stage that has no id to be chosen by.
  problems: () =>
    editing.problems
      .filter((it) => (index < 0 ? !it.stage : it.path?.[0] === "stages" && it.path[1] === index))
      .map((it) => inFormWords(it, editing.data)),
  idle: (model) => (model === "Route" && stage.value && !kindOf(stage.value).gated ? ["when", "gate"] : []),
  stages: () => choices.value,
  agents: () => [...new Set([...Object.keys(valuesOf(editing.data.agents)), ...library.agents])],
  renamed: (path, from, to) => editing.edit((data) => followName(data, path, from, to)),
  suggestions,
  variables,
});
</script>

<template>
  <fieldset :disabled="editing.broken" :aria-label="stage ? t.stage(id) : t.workflow">
    <header>
      <h2 class="clipped">{{ stage ? kindTitle(kind) : t.workflow }}</h2>
      <template v-if="stage">
        <span v-if="editing.data.entry === id" class="badge ok">{{ t.entry }}</span>
        <button v-else type="button" class="button small" @click="editing.set(['entry'], id)">{{ t.makeEntry }}</button>
        <button type="button" class="button small danger" @click="remove">{{ t.remove }}</button>
      </template>
    </header>
    <p v-if="editing.broken" class="note warn">{{ t.broken }}</p>
    <ProblemNotes :problems="unplaced" />
    <StageId v-if="stage" :id :editing :path="[...path, 'id']" />
    <FieldFrame v-else v-slot="{ control }" :path="['name']" :label="t.name" :hint="t.nameHint">
      <input v-bind="control" class="field" readonly :value="editing.data.name ?? editing.name" />
    </FieldFrame>
    <ObjectFields
      v-if="model"
      :model
      :path
      :value="values"
      :omit="stage ? ['id', 'kind', 'position'] : ['name', 'stages']"
      @update="editing.set(...narrowed(path, values, $event))"
    />
  </fieldset>
</template>

<style scoped>
fieldset {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.9rem;
  min-width: 0;
  margin: 0;
  padding: 0;
  border: 0;
}
header {
  display: flex;
  flex-wrap: wrap;
  align-items: center;
  gap: 0.4rem;
}
h2 {
  margin: 0 auto 0 0;
  font-size: 1rem;
}
[readonly] {
  border-color: var(--border);
  background: var(--surface);
}
</style>

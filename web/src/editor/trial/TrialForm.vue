<script setup lang="ts">
import { computed, inject, nextTick, ref, useId, useTemplateRef, watch } from "vue";
import { ApiError, newKey } from "../../api/client";
import type { FieldSpec } from "../../api/types";
import { CHOOSE_MODEL } from "../../shell/choosing";
import { useAttempt } from "../../ui/attempt";
import ServerText from "../../ui/ServerText.vue";
import InputField from "../../workflow/InputField.vue";
import { t as workflow } from "../../workflow/messages";
import type { Editing } from "../editing";
import { t } from "./messages";
import { fieldProblems, type Trial } from "./trial";

const props = defineProps<{ editing: Editing; trial: Trial }>();
const id = useId();
const form = useTemplateRef("form");
const attempt = useAttempt();
const problems = ref(new Map<string, string>());
const invalid = computed(() => props.editing.problems.some((problem) => problem.level === "error"));
const { kept, inputs } = props.trial;
/** The editor holds only the keys that the file has, and what a file with errors has may be anything. */
const fields = computed(() => {
  const written = Object.entries(props.editing.data.inputs ?? {}) as [string, Partial<FieldSpec> | null][];
  const specs = written.map(([name, spec]) => [
    name,
    { type: "string", required: spec?.default === undefined, ...spec },
  ]);
  return Object.fromEntries(invalid.value ? [] : specs) as Record<string, Partial<FieldSpec>>;
});

let key = newKey();
watch([() => kept.task, () => kept.tests, inputs, () => props.editing.source], () => (key = newKey()));

const chooseModel = inject(CHOOSE_MODEL)!;

async function run(): Promise<void> {
  try {
    await props.trial.run(key);
  } catch (error) {
    if (!(error instanceof ApiError && error.code === "no_model" && (await chooseModel()))) throw error;
    await props.trial.run(key);
  }
}

const start = (how: () => Promise<void>) =>
  attempt.run(async () => {
    problems.value = new Map();
    try {
      await how();
    } catch (error) {
      problems.value = fieldProblems(error, fields.value);
      await nextTick();
      form.value?.querySelector<HTMLElement>("[aria-invalid=true]")?.focus();
    }
  });

// A dry run that was left is played again, up to where it was.
if (kept.answers) void start(() => props.trial.play(kept.answers!));
</script>

<template>
  <form ref="form" class="stack" :aria-busy="attempt.pending" @submit.prevent>
    <div>
      <label :for="id"
        ><strong>{{ workflow.task }}</strong></label
      >
      <textarea :id v-model="kept.task" class="field" rows="3" :placeholder="workflow.taskHint" />
    </div>
    <InputField
      v-for="(spec, name) in fields"
      :key="name"
      :name
      :spec
      :error="problems.get(name)"
      :model-value="inputs.get(name)"
      @update:model-value="inputs.set(name, $event)"
    />
    <InputField
      v-if="trial.hasTests"
      v-model="kept.tests"
      :name="workflow.testCommand"
      :spec="{ description: workflow.testCommandHint }"
    />
    <p v-if="invalid" class="note warn">{{ t.invalid }}</p>
    <p v-if="attempt.problem" class="note error" role="alert"><ServerText :text="attempt.problem" /></p>
    <div class="buttons">
      <button type="button" class="button primary" :disabled="invalid" @click="start(run)">
        {{ t.run }}
      </button>
      <button type="button" class="button" :disabled="invalid" @click="start(() => trial.play([]))">
        {{ t.dryRun }}
      </button>
      <span v-if="attempt.pending" class="spinner" />
    </div>
    <p class="muted">{{ t.hint }}</p>
  </form>
</template>

<style scoped>
textarea {
  display: block;
  resize: vertical;
}
</style>

<script setup lang="ts">
import { nextTick, onMounted, reactive, ref, useId, useTemplateRef, watch } from "vue";
import { api, ApiError, newKey } from "../api/client";
import type { ListedWorkflow } from "../api/types";
import type { Conversation } from "../chat/conversation";
import { useAttempt } from "../ui/attempt";
import ServerText from "../ui/ServerText.vue";
import InputField from "./InputField.vue";
import { t } from "./messages";

const props = defineProps<{ conversation: Conversation; workflow: ListedWorkflow; task: string }>();
const emit = defineEmits<{ close: [started: boolean] }>();
const id = useId();
const form = useTemplateRef("form");
const wanted = ref(props.task);
const values = reactive(new Map<string, string>());
const problems = ref(new Map<string, string>());
const attempt = useAttempt();

// Sending the same again after a lost answer must not start a second run.
let key = newKey();
watch([wanted, values], () => (key = newKey()));

const focus = (selector: string) => form.value?.querySelector<HTMLElement>(selector)?.focus();
onMounted(() => focus(props.task ? "[aria-required=true]" : "textarea"));

async function start(): Promise<void> {
  const inputs = Object.fromEntries([...values].filter(([, value]) => value !== ""));
  problems.value = new Map();
  try {
    const activation = { name: props.workflow.name, task: wanted.value.trim(), inputs };
    await props.conversation.deliver((conversation_id) => api.activate({ conversation_id, ...activation }, key));
    emit("close", true);
  } catch (error) {
    const fields = Object.entries((error instanceof ApiError && error.fields) || {});
    // The file may have gained an input since the form was drawn.
    if (!fields.length || fields.some(([name]) => !Object.hasOwn(props.workflow.inputs, name))) throw error;
    problems.value = new Map(fields);
    await nextTick();
    focus("[aria-invalid=true]");
  }
}

function onEnter(event: KeyboardEvent): void {
  // Safari ends a composition before this event, and marks it only by the old key code.
  if (event.isComposing || event.keyCode === 229) return;
  event.preventDefault();
  void attempt.run(start);
}
</script>

<template>
  <form
    ref="form"
    :aria-labelledby="id"
    @submit.prevent.stop="attempt.run(start)"
    @keydown.esc="$event.isComposing || emit('close', false)"
  >
    <header>
      <h2 :id>{{ workflow.name }}</h2>
      <p class="muted">{{ workflow.description }}</p>
    </header>
    <div>
      <label :for="`${id}-task`">{{ t.task }}</label>
      <textarea
        :id="`${id}-task`"
        v-model="wanted"
        class="field"
        rows="2"
        :placeholder="t.taskHint"
        @keydown.enter.exact="onEnter"
      />
    </div>
    <InputField
      v-for="(spec, name) in workflow.inputs"
      :key="name"
      :name="String(name)"
      :spec
      :error="problems.get(String(name))"
      :model-value="values.get(String(name))"
      @update:model-value="values.set(String(name), $event)"
    />
    <p v-if="attempt.problem" class="note error" role="alert"><ServerText :text="attempt.problem" /></p>
    <footer>
      <button class="button primary" :aria-busy="attempt.pending">{{ t.start }}</button>
      <button class="button" type="button" @click="emit('close', false)">{{ t.cancel }}</button>
    </footer>
  </form>
</template>

<style scoped>
form {
  display: grid;
  gap: 0.65rem;
  max-height: calc(100dvh - 11rem);
  overflow-y: auto;
  overflow-wrap: anywhere;
}
h2 {
  margin: 0;
  font-size: 1rem;
}
header p {
  margin: 0;
  font-size: 0.8125rem;
}
label {
  font-size: 0.875rem;
  font-weight: bold;
}
textarea {
  display: block;
  resize: vertical;
}
footer {
  display: flex;
  gap: 0.5rem;
}
</style>

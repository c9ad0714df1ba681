<script setup lang="ts">
import { nextTick, onMounted, onUnmounted, reactive, ref, useId, useTemplateRef, watch } from "vue";
import { api, ApiError, newKey } from "../api/client";
import type { ListedWorkflow } from "../api/types";
import { Conversation } from "../chat/conversation";
import type { Unsent } from "../composer/unsent";
import { linkTo } from "../shell/address";
import { goTo } from "../shell/navigation";
import { useAttempt } from "../ui/attempt";
import { useDraft } from "../ui/drafts";
import ServerText from "../ui/ServerText.vue";
import WorktreeChoice from "../worktree/WorktreeChoice.vue";
import { testsAndTask } from "./choices";
import InputField from "./InputField.vue";
import { t } from "./messages";

const props = defineProps<{ conversation: Conversation; unsent: Unsent; workflow: ListedWorkflow; task: string }>();
const emit = defineEmits<{ close: [] }>();
const id = useId();
const form = useTemplateRef("form");
/** `given` is the task as the message box gave it. What was made of it here stays until the box gives another. */
const draft = useDraft(
  `start.${props.workflow.name}`,
  { given: "", task: "", tests: "", inputs: [] as [string, string][] },
  props.conversation.id,
);
if (props.task && props.task !== draft.value.given) Object.assign(draft.value, { given: props.task, ...testsAndTask(props.task) });
const asksForTests = Boolean(draft.value.tests) || props.workflow.stages.some((it) => it.gates.includes("tests"));
const values = reactive(new Map(draft.value.inputs.filter(([name]) => Object.hasOwn(props.workflow.inputs, name))));
watch(values, () => {
  draft.value.inputs = [...values].filter(([name, value]) => value && !props.workflow.inputs[name]?.secret);
});
const problems = ref(new Map<string, string>());
const attempt = useAttempt();

// Sending the same again after a lost answer must not start a second run.
let key = newKey();
watch(
  [() => draft.value.task, () => draft.value.tests, values, () => props.unsent.box.files.map((file) => file.id).join()],
  () => (key = newKey()),
);

const focus = (selector: string) => form.value?.querySelector<HTMLElement>(selector)?.focus();
onMounted(() => focus(props.task ? "[aria-required=true]" : "textarea"));

let moved: Conversation | null = null;
onUnmounted(() => moved?.close());

async function start(): Promise<void> {
  const { conversation, unsent, workflow } = props;
  const run = conversation.snapshot;
  // The server would take it for a repeat, and drop the task.
  if (run?.workflow === workflow.name && ["running", "waiting"].includes(run.status ?? ""))
    throw new Error(t.alreadyRunning);
  const inputs = Object.fromEntries([...values].filter(([, value]) => value !== ""));
  problems.value = new Map();
  // A conversation keeps its workspace, so a run that wants a worktree gets a new one.
  if (conversation.id && conversation.wantsWorktree) (moved ??= Conversation.open(null)).chooseWorktree(true);
  const target = (conversation.wantsWorktree && moved) || conversation;
  try {
    const activation = { name: workflow.name, task: draft.value.task.trim(), inputs, tests: draft.value.tests || undefined };
    await unsent.deliver(target, (conversation_id, attachments) =>
      api.activate({ conversation_id, ...activation, attachments }, key),
    );
    draft.drop();
    // Not left to `close`, which nobody hears if the reader has gone elsewhere meanwhile.
    if (unsent.box.text === unsent.box.form?.line) unsent.box.text = "";
    unsent.box.form = null;
    emit("close");
    if (target !== conversation) goTo(linkTo(target.id));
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
    @keydown.esc="$event.isComposing || emit('close')"
  >
    <header>
      <h2 :id>{{ workflow.name }}</h2>
      <p class="muted">{{ workflow.description }}</p>
    </header>
    <div>
      <label :for="`${id}-task`">{{ t.task }}</label>
      <textarea
        :id="`${id}-task`"
        v-model="draft.task"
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
    <InputField
      v-if="asksForTests"
      v-model="draft.tests"
      :name="t.testCommand"
      :spec="{ description: t.testCommandHint }"
    />
    <WorktreeChoice v-if="!conversation.snapshot?.worktree" :conversation />
    <p v-if="unsent.box.files.length" class="muted files">{{ t.withFiles(unsent.box.files.length) }}</p>
    <p v-if="attempt.problem" class="note error" role="alert"><ServerText :text="attempt.problem" /></p>
    <footer>
      <button class="button primary" :aria-busy="attempt.pending">{{ t.start }}</button>
      <button class="button" type="button" @click="emit('close')">{{ t.cancel }}</button>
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
header p,
.files {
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

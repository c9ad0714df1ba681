<script setup lang="ts">
import { computed, onUnmounted } from "vue";
import { api, newKey } from "../api/client";
import { Conversation } from "../chat/conversation";
import { linkTo } from "../shell/address";
import { goTo } from "../shell/navigation";
import ConfirmDialog from "../ui/ConfirmDialog.vue";
import { useDraft } from "../ui/drafts";
import { useFetched } from "../ui/fetched";
import FetchProblem from "../ui/FetchProblem.vue";
import { t } from "./messages";

const props = defineProps<{ runId: string; names: string[] }>();
const draft = useDraft(`start-from.${props.runId}`, { name: "", command: "", task: "" });
const name = computed({
  get: () => (props.names.includes(draft.value.name) ? draft.value.name : props.names[0]!),
  set: (chosen) => (draft.value.name = chosen),
});
const library = useFetched(() => api.workflows(null));
const workflows = computed(() => library.value?.filter((workflow) => workflow.ok) ?? []);

/** A try whose answer was lost may have arrived, so the same message goes to the same place with the same key. */
const conversation = Conversation.open(null);
const sending = computed(() => ({
  key: newKey(),
  text: draft.value.command + draft.value.task.trim(),
  artifacts: [{ run_id: props.runId, name: name.value }],
}));
onUnmounted(() => conversation.close());

async function start() {
  const { key, ...message } = sending.value;
  await conversation.deliver((id) => api.send(id, { ...message, attachments: [] }, key));
  draft.drop();
  goTo(linkTo(conversation.id));
}
</script>

<template>
  <ConfirmDialog :title="t.startFromFile" :verb="t.start" :work="start">
    <label
      >{{ t.file }}
      <select v-model="name" class="field">
        <option v-for="it in names" :key="it" :value="it">{{ it }}</option>
      </select>
    </label>
    <label
      >{{ t.begin }}
      <select v-model="draft.command" class="field">
        <option value="">{{ t.chat }}</option>
        <option value="/plan ">{{ t.plan }}</option>
        <optgroup v-if="workflows.length" :label="t.workflows">
          <option v-for="it in workflows" :key="it.name" :value="`/workflow ${it.name} `">{{ it.name }}</option>
        </optgroup>
      </select>
    </label>
    <FetchProblem :of="library" />
    <label>{{ t.task }} <textarea v-model="draft.task" class="field" rows="3" required autofocus /></label>
    <p class="muted">{{ t.attached }}</p>
  </ConfirmDialog>
</template>

<style scoped>
label,
p {
  font-size: 0.875rem;
}
textarea {
  resize: vertical;
}
</style>

<script setup lang="ts">
import { computed, ref } from "vue";
import { useAttempt } from "../../ui/attempt";
import ConfirmDialog from "../../ui/ConfirmDialog.vue";
import { useFetched } from "../../ui/fetched";
import FetchProblem from "../../ui/FetchProblem.vue";
import ServerText from "../../ui/ServerText.vue";
import CodeEditor from "../source/CodeEditor.vue";
import { t } from "./messages";
import type { OpenFiles } from "./open";

/** The file is read again when `hash` changes, as it does when a version is restored. */
const props = defineProps<{ open: OpenFiles; path: string; hash: string }>();
const file = computed(() => props.open.files.get(props.path));
const unsaved = computed(() => props.open.isUnsaved(props.path));
const reading = useFetched(
  () => props.open.read(props.path),
  () => props.hash,
);
const saving = useAttempt();
const asking = ref<"delete" | "revert" | null>(null);

const save = () => unsaved.value && saving.run(() => props.open.save(props.path));
const setExecutable = (box: EventTarget | null) =>
  props.open.edit(props.path, { executable: (box as HTMLInputElement).checked });

async function revert() {
  props.open.take(props.path, file.value?.base ?? null);
  await reading.refresh();
}

async function remove() {
  if (!(await props.open.remove(props.path))) throw new Error(t.notDeleted);
}
</script>

<template>
  <div
    class="file"
    role="group"
    :aria-label="path"
    @keydown.ctrl.s.prevent.stop="save"
    @keydown.meta.s.prevent.stop="save"
  >
    <div v-if="file" class="bar">
      <label v-if="file.text !== null && (path.startsWith('scripts/') || file.base?.executable)">
        <input type="checkbox" :checked="file.executable" @change="setExecutable($event.target)" />{{ t.executable }}
      </label>
      <div class="choices">
        <button class="button quiet small" @click="asking = 'delete'">{{ t.delete }}</button>
        <template v-if="file.text !== null">
          <button class="button quiet small" :disabled="!unsaved" @click="asking = 'revert'">{{ t.revert }}</button>
          <button class="button small primary" :disabled="!unsaved" @click="save">{{ t.saveFile }}</button>
        </template>
      </div>
    </div>
    <FetchProblem :of="reading" />
    <p v-if="saving.problem" class="note error" role="alert"><ServerText :text="saving.problem" /></p>
    <p v-if="!file && !reading.problem" class="centered muted" role="status">{{ t.loading }}</p>
    <p v-else-if="file?.text === null" class="centered muted">{{ t.notText }}</p>
    <CodeEditor v-else-if="file" :text="file.text" :label="t.textOf(path)" @edit="open.edit(path, { text: $event })" />
    <ConfirmDialog
      v-if="asking"
      :title="asking === 'delete' ? t.deleteTitle(path) : t.revertTitle(path)"
      :verb="t[asking]"
      :work="asking === 'delete' ? remove : revert"
      danger
      @close="asking = null"
    >
      <p class="muted">{{ asking === "delete" ? t.deleteHint : t.revertHint }}</p>
    </ConfirmDialog>
  </div>
</template>

<style scoped>
.file {
  min-height: 20rem;
  display: flex;
  flex: 1;
  flex-direction: column;
}
.bar {
  display: flex;
  flex-wrap: wrap;
  align-items: center;
  gap: 0.35rem;
  padding: 0.4rem 1rem;
  border-block: 1px solid var(--border);
}
label {
  display: flex;
  align-items: center;
  gap: 0.25rem;
}
.choices {
  display: flex;
  gap: 0.35rem;
  margin-left: auto;
}
.note {
  margin: 0.5rem 1rem;
}
</style>

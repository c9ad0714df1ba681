<script setup lang="ts">
import { computed, ref } from "vue";
import { stagesOf } from "../../canvas/data";
import ConfirmDialog from "../../ui/ConfirmDialog.vue";
import ServerText from "../../ui/ServerText.vue";
import { documents } from "../documents";
import { type Editing, named } from "../editing";
import CodeEditor from "../source/CodeEditor.vue";
import { t } from "./messages";

const props = defineProps<{ editing: Editing; path: string }>();
const file = computed(() => props.editing.files.get(props.path));
const deleting = ref(false);
/** Unticking the box must not take it away. */
const hadBox = ref(props.path.startsWith("scripts/"));

/** `scripts/a.sh.bak` does not name `scripts/a.sh`. */
const isNamedIn = (text: string) =>
  text
    .split(props.path)
    .slice(1)
    .some((rest) => !/^\.?[\w-]/.test(rest));
const usedBy = computed(() =>
  [...stagesOf(props.editing.data)]
    .filter(([, stage]) => isNamedIn(JSON.stringify(stage)) || props.path === `renderers/${stage.renderer}.vue`)
    .map(([id]) => id),
);

function setExecutable(box: EventTarget | null) {
  hadBox.value = true;
  props.editing.editFile(props.path, { executable: (box as HTMLInputElement).checked });
}

function remove() {
  const { editing, path } = props;
  return editing.asShown((hash) => editing.change(() => documents.removeFile(editing.name, path, hash)));
}
</script>

<template>
  <div class="file" role="group" :aria-label="path">
    <div v-if="file !== undefined" class="bar">
      <label v-if="file && (hadBox || file.executable)">
        <input type="checkbox" :checked="file.executable" @change="setExecutable($event.target)" />{{ t.executable }}
      </label>
      <button class="button quiet small" @click="deleting = true">{{ t.delete }}</button>
    </div>
    <p v-if="file === undefined" class="centered muted" role="status">
      {{ editing.gone || editing.overlaps || editing.trouble ? t.unread : t.loading }}
    </p>
    <p v-else-if="file === null" class="centered muted">{{ t.notText }}</p>
    <CodeEditor v-else :text="file.text" :label="t.textOf(path)" @edit="editing.editFile(path, { text: $event })" />
    <ConfirmDialog
      v-if="deleting"
      :title="t.deleteTitle(path)"
      :verb="t.delete"
      :work="remove"
      danger
      @close="deleting = false"
    >
      <p v-if="usedBy.length || isNamedIn(editing.source)" class="note warn" role="alert">
        {{ t.inUse }} <ServerText v-if="usedBy.length" :text="t.usedBy(named(usedBy))" />
      </p>
      <p class="muted">{{ t.deleteHint }}</p>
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
.bar .button {
  margin-left: auto;
}
</style>

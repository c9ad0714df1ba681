<script setup lang="ts">
import { computed, useId } from "vue";
import ConfirmDialog from "../../ui/ConfirmDialog.vue";
import { useDraft } from "../../ui/drafts";
import ServerText from "../../ui/ServerText.vue";
import { documents } from "../documents";
import type { Editing } from "../editing";
import { t } from "./messages";

const EXAMPLES = { scripts: "check.sh", references: "policy.md", docs: "notes.md", renderers: "summary.vue" };

const props = defineProps<{ editing: Editing }>();
const emit = defineEmits<{ created: [path: string] }>();
const id = useId();
const folder = useDraft<keyof typeof EXAMPLES>(`new-file.folder.${props.editing.name}`, "scripts");
const name = useDraft(`new-file.name.${props.editing.name}`, "");
const path = computed(() => `${folder.value}/${name.value}`);

async function create() {
  const { editing } = props;
  if (folder.value === "renderers" && !/^[^/]+\.vue$/.test(name.value)) throw new Error(t.notARenderer);
  await editing.mustSave();
  if (editing.paths.includes(path.value)) throw new Error(t.exists(path.value));
  const body = { text: "", executable: folder.value === "scripts", hash: editing.saved.hash };
  await editing.change(() => documents.addFile(editing.name, path.value, body));
  emit("created", path.value);
  folder.drop();
  name.drop();
}
</script>

<template>
  <ConfirmDialog :title="t.newFile" :verb="t.create" :work="create">
    <label :for="`${id}-folder`">{{ t.folder }}</label>
    <select :id="`${id}-folder`" v-model="folder" class="field" :aria-describedby="`${id}-hint`">
      <option v-for="(_, choice) in EXAMPLES" :key="choice" :value="choice">{{ choice }}/</option>
    </select>
    <p :id="`${id}-hint`" class="muted"><ServerText :text="t.folders[folder]" /></p>
    <label :for="`${id}-name`">{{ t.fileName }}</label>
    <input
      :id="`${id}-name`"
      v-model.trim="name"
      class="field"
      :placeholder="EXAMPLES[folder]"
      autocomplete="off"
      autocapitalize="off"
      spellcheck="false"
      required
    />
  </ConfirmDialog>
</template>

<script setup lang="ts">
import { computed, ref, useTemplateRef, watch } from "vue";
import AppIcon from "../../ui/AppIcon.vue";
import type { Editing } from "../editing";
import FileConflict from "./FileConflict.vue";
import FileEditor from "./FileEditor.vue";
import { t } from "./messages";
import NewFileDialog from "./NewFileDialog.vue";
import { OpenFiles } from "./open";

const props = defineProps<{ editing: Editing }>();
const open = computed(() => OpenFiles.of(props.editing));
const creating = ref(false);
const adder = useTemplateRef("adder");

// The button that had the focus goes with a deleted file.
watch(
  () => open.value.current,
  (path) => path === null && document.activeElement === document.body && adder.value?.focus(),
  { flush: "post" },
);
</script>

<template>
  <div class="folder">
    <div class="top">
      <p class="muted">{{ open.paths.length ? t.hint : t.none }}</p>
      <button ref="adder" class="button small" @click="creating = true"><AppIcon name="plus" />{{ t.newFile }}</button>
    </div>
    <ul v-if="open.paths.length" :class="{ short: open.current }" :aria-label="t.files">
      <li v-for="path in open.paths" :key="path">
        <button class="button quiet small" :aria-current="path === open.current" @click="open.current = path">
          <code class="clipped" :title="path">{{ path }}</code>
          <span v-if="open.isUnsaved(path)" class="badge warn">{{ t.unsaved }}</span>
        </button>
      </li>
    </ul>
    <FileEditor v-if="open.current" :key="open.current" :open :path="open.current" :hash="editing.saved.hash" />
    <NewFileDialog v-if="creating" :open @close="creating = false" />
    <FileConflict v-if="open.conflict" :open :conflict="open.conflict" @close="open.conflict = null" />
  </div>
</template>

<style scoped>
.folder {
  display: flex;
  flex: 1;
  flex-direction: column;
  min-width: 0;
  height: 100%;
  font-size: 0.875rem;
}
.top {
  display: flex;
  align-items: center;
  justify-content: space-between;
  gap: 0.75rem;
  padding: 0.75rem 1rem 0.5rem;
}
.top p {
  margin: 0;
}
.top button {
  flex: none;
}
ul {
  flex: none;
  margin: 0;
  padding: 0 0.5rem 0.5rem;
  list-style: none;
}
.short {
  max-height: 10rem;
  overflow-y: auto;
}
li {
  display: flex;
}
li .button {
  justify-content: space-between;
  width: 100%;
  outline-offset: -2px;
}
li .button[aria-current="true"] {
  background: var(--hover);
  color: var(--text);
}
</style>

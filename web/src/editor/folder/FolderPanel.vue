<script setup lang="ts">
import { computed, ref, useTemplateRef, watch } from "vue";
import AppIcon from "../../ui/AppIcon.vue";
import type { Editing } from "../editing";
import FileEditor from "./FileEditor.vue";
import { t } from "./messages";
import NewFileDialog from "./NewFileDialog.vue";

const props = defineProps<{ editing: Editing }>();
const chosen = ref<string | null>(null);
const paths = computed(() => props.editing.paths);
const current = computed(() => paths.value.find((path) => path === chosen.value) ?? null);
/** Each keeps its editor while another is shown, and so what Ctrl+Z undoes. */
const opened = computed(() => paths.value.filter((path) => props.editing.files.has(path)));
const creating = ref(false);
const adder = useTemplateRef("adder");

function show(path: string) {
  props.editing.files.open((chosen.value = path));
  void props.editing.save();
}

// The button that had the focus goes with a deleted file.
watch(current, (path) => path === null && document.activeElement === document.body && adder.value?.focus(), {
  flush: "post",
});
</script>

<template>
  <div class="folder">
    <div class="top">
      <p class="muted">{{ paths.length ? t.hint : t.none }}</p>
      <button ref="adder" class="button small" @click="creating = true"><AppIcon name="plus" />{{ t.newFile }}</button>
    </div>
    <ul v-if="paths.length" :class="{ short: current }" :aria-label="t.files">
      <li v-for="path in paths" :key="path">
        <button class="button quiet small" :aria-current="path === current" @click="show(path)">
          <code class="clipped" :title="path">{{ path }}</code>
        </button>
      </li>
    </ul>
    <FileEditor v-for="path in opened" v-show="path === current" :key="path" :editing :path />
    <NewFileDialog v-if="creating" :editing @created="show" @close="creating = false" />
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

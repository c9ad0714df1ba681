<script setup lang="ts">
import type { Preview } from "./api";
import FileList from "./FileList.vue";
import LineCounts from "./LineCounts.vue";
import { t } from "./messages";
import NameList from "./NameList.vue";

/** What an undo, feedback or a restart would do to the files. The slot takes the place of the list of conflicts. */
defineProps<{ preview: Preview; redo?: boolean }>();
</script>

<template>
  <div class="preview-files">
    <slot><NameList class="note warn" :title="t.kept" :names="preview.conflicts" /></slot>
    <NameList class="note" :title="t.notCovered" :names="preview.uncovered" />
    <NameList class="note warn" :title="t.standing" :names="preview.standing" prose />
    <template v-if="preview.files.length">
      <p>
        <strong>{{ (redo ? t.comeBack : t.goBack)(preview.files.length) }}</strong>
        <LineCounts :files="preview.files" />
      </p>
      <FileList :files="preview.files" :first="8" :room="0" planned />
    </template>
    <p v-else class="muted">{{ t.noneChange }}</p>
  </div>
</template>

<style scoped>
.preview-files {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.5rem;
}
p {
  display: flex;
  gap: 0.5rem;
  margin: 0;
}
</style>

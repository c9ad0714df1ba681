<script setup lang="ts">
import type { ChangedFile } from "./calls";
import DiffView from "./DiffView.vue";
import FileChange from "./FileChange.vue";
import { t } from "./messages";

defineProps<{ files: ChangedFile[] }>();

/** Of a file that is listed as changed, but has no lines to show for it. */
function remark({ before, after, binary }: ChangedFile): string {
  return binary ? t.binary : before === after ? t.modeOnly : "";
}
</script>

<template>
  <div class="files">
    <p v-if="!files.length" class="note">{{ t.same }}</p>
    <ul v-if="files.length > 1" :aria-label="t.changedFiles">
      <li v-for="file in files" :key="file.path"><FileChange :file /></li>
    </ul>
    <div v-for="file in files" :key="file.path">
      <h3><FileChange :file /></h3>
      <p v-if="remark(file)" class="note">{{ remark(file) }}</p>
      <DiffView v-else :before="file.before" :after="file.after" />
    </div>
  </div>
</template>

<style scoped>
.files {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.75rem;
}
ul {
  margin: 0;
  padding: 0 0 0.4rem;
  border-bottom: 1px solid var(--border);
}
li,
h3 {
  display: flex;
  align-items: baseline;
  gap: 0.4rem;
  margin: 0 0 0.35rem;
  font-size: 0.8125rem;
}
p {
  margin: 0;
}
</style>

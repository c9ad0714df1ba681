<script setup lang="ts">
import ServerText from "../ui/ServerText.vue";
import type { Changes, Source } from "./api";
import FileList from "./FileList.vue";
import LineCounts from "./LineCounts.vue";
import { t } from "./messages";
import NameList from "./NameList.vue";

const PLAN_ROOM = 5000;

/** `first` and `room` are `FileList`'s. A `plain` one has no headings. A `signed` one puts the plan first, unfolded. */
defineProps<{ changes: Changes; source: Source; first: number; room: number; plain?: boolean; signed?: boolean }>();
</script>

<template>
  <div class="change-set">
    <p v-for="note in changes.notes" :key="note" class="note warn"><ServerText :text="note" /></p>
    <template
      v-for="part in signed ? (['run_files', 'files'] as const) : (['files', 'run_files'] as const)"
      :key="part"
    >
      <template v-if="changes[part].length">
        <p v-if="!plain" class="heading">
          <strong>{{ part === "files" ? t.changed(changes.files.length) : t.runFiles }}</strong>
          <LineCounts v-if="part === 'files'" :files="changes.files" />
        </p>
        <FileList :files="changes[part]" :first :room="signed && part === 'run_files' ? PLAN_ROOM : room" :source />
      </template>
    </template>
    <NameList class="note" :title="t.uncovered" :names="changes.uncovered" />
  </div>
</template>

<style scoped>
.change-set {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.5rem;
  font-size: 0.875rem;
}
.heading {
  display: flex;
  gap: 0.5rem;
  margin: 0;
}
.file-list + .heading {
  margin-top: 0.5rem;
}
</style>

<script setup lang="ts">
import { computed, ref } from "vue";
import MoreButton from "../ui/MoreButton.vue";
import type { FileDiff, Source } from "./api";
import ChangedFile from "./ChangedFile.vue";
import { t } from "./messages";

const FILTERED_FROM = 12;
/** What a file's frame and unchanged lines take, in lines. */
const FRAME = 8;

/** `first` files are listed at first, and as many begin unfolded as fit in `room` lines. */
const props = defineProps<{ files: FileDiff[]; first: number; room: number; source?: Source; planned?: boolean }>();
const shown = ref(props.first);
const filter = ref("");
const matching = computed(() => {
  const wanted = props.files.length > FILTERED_FROM ? filter.value.trim().toLowerCase() : "";
  return props.files.filter(({ path, old_path }) => `${path}\n${old_path ?? ""}`.toLowerCase().includes(wanted));
});
const listed = computed(() => {
  let left = props.room;
  return matching.value.slice(0, shown.value).map((file) => {
    const lines = file.added + file.removed + FRAME;
    const unfolded = lines <= left || (props.room > 0 && props.files.length === 1);
    if (unfolded) left -= lines;
    return { file, unfolded };
  });
});
</script>

<template>
  <div class="file-list">
    <input
      v-if="files.length > FILTERED_FROM"
      v-model="filter"
      class="field"
      type="search"
      :aria-label="t.filter"
      :placeholder="t.filter"
      @keydown.enter.prevent
      @keydown.esc="filter && $event.stopPropagation()"
    />
    <ChangedFile
      v-for="{ file, unfolded } in listed"
      :key="`${file.status} ${file.path}`"
      :file
      :unfolded
      :source
      :planned
    />
    <p v-if="!matching.length" class="muted" role="status">{{ t.noMatch }}</p>
    <MoreButton v-model="shown" type="button" :total="matching.length" :step="200" />
  </div>
</template>

<style scoped>
.file-list {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.4rem;
  outline: none;
}
.field {
  min-height: 2rem;
}
p {
  margin: 0;
}
</style>

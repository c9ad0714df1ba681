<script setup lang="ts">
import { computed, ref } from "vue";
import type { Snapshot } from "../api/types";
import MoreButton from "../ui/MoreButton.vue";
import { artifactUrl } from "./api";
import { t } from "./messages";
import StartFrom from "./StartFrom.vue";

const props = defineProps<{ runId: string; files: Snapshot["artifacts"] }>();
const shown = ref(12);
const folder = computed(() => {
  const [first] = props.files;
  return first?.path.slice(0, -first.name.length);
});
</script>

<template>
  <div class="files" role="group" :aria-label="t.files">
    <span class="muted">{{ t.files }}:</span>
    <a
      v-for="{ name, path } in files.slice(0, shown)"
      :key="name"
      :href="artifactUrl(runId, name)"
      download
      :title="path"
      >{{ name }}</a
    >
    <MoreButton v-model="shown" :total="files.length" />
    <StartFrom :run-id :names="files.map((file) => file.name)" />
    <span class="folder muted"
      >{{ t.folder }} <code>{{ folder }}</code></span
    >
  </div>
</template>

<style scoped>
.files {
  display: flex;
  flex-wrap: wrap;
  align-items: center;
  gap: 0.1rem 0.6rem;
  overflow-wrap: anywhere;
}
.folder {
  flex-basis: 100%;
}
code {
  user-select: all;
}
</style>

<script setup lang="ts">
import { useFetched } from "../ui/fetched";
import { restartPreview } from "./api";
import FetchState from "../ui/FetchState.vue";
import PreviewFiles from "./PreviewFiles.vue";

const props = defineProps<{ runId: string }>();
const fetched = useFetched(() => restartPreview(props.runId));
</script>

<template>
  <div class="restart-files" aria-live="polite">
    <FetchState :of="fetched" />
    <PreviewFiles v-if="fetched.value" :preview="fetched.value" />
  </div>
</template>

<style scoped>
.restart-files {
  max-height: 35dvh;
  overflow-y: auto;
}
</style>

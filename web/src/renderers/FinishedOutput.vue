<script setup lang="ts">
import { defineAsyncComponent, ref } from "vue";
import type { Progress } from "../api/types";
import { mayHaveRenderer } from "./api";

const StageOutput = defineAsyncComponent(() => import("./StageOutput.vue"));

/** The chat has the plain data in its folds, so without a renderer this shows nothing. */
const props = defineProps<{ run?: string | null; finished: Progress<"finished"> }>();
const wanted = ref(false);
if (props.run && props.finished.outcome === "done") {
  mayHaveRenderer(props.run, props.finished.stage).then(
    (may) => (wanted.value = may),
    () => (wanted.value = false),
  );
}
</script>

<template>
  <StageOutput
    v-if="wanted && run"
    class="finished-output"
    :output="finished.output"
    :run-id="run"
    :stage="finished.stage"
    :visit="finished.visit"
    only-rendered
  />
</template>

<style scoped>
.finished-output {
  margin: 0.25rem 0 0.5rem;
}
</style>

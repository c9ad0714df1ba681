<script setup lang="ts">
import { watchEffect } from "vue";
import { useFetched } from "../ui/fetched";
import FetchProblem from "../ui/FetchProblem.vue";
import BrokenWorkflows from "./BrokenWorkflows.vue";
import { library } from "./calls";

/** The other workflows that publishing this source would break. Nothing should be published while it is `pending`. */
const props = defineProps<{ workflow: string; source: string }>();
const pending = defineModel<boolean>("pending");
const broken = useFetched(
  () => library.breakage(props.workflow, props.source),
  () => props.source,
);
watchEffect(() => (pending.value = broken.pending));
</script>

<template>
  <FetchProblem :of="broken" />
  <BrokenWorkflows :workflows="broken.value ?? []" />
</template>

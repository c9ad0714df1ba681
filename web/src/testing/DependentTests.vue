<script setup lang="ts">
import type { Schemas } from "../api/types";
import { t } from "./messages";
import TestNames from "./TestNames.vue";

defineProps<{ names: Schemas["Names"] }>();
</script>

<template>
  <TestNames class="dependents" :title="t.dependents" :names />
</template>

<style scoped>
.dependents {
  font-size: 0.875rem;
}
</style>

<script setup lang="ts">
import type { Request } from "../api/types";
import ReportText from "../workflow/ReportText.vue";
import { revealed } from "../workflow/revealed";
import ValueList from "../workflow/ValueList.vue";
import type { Purpose } from "./purpose";

defineProps<{ request: Request; purpose: Purpose; editing?: boolean }>();
</script>

<template>
  <p>{{ request.prompt }}</p>
  <ReportText v-if="request.detail && purpose === 'signOff'" :text="request.detail" />
  <pre v-else-if="request.detail" class="code">{{ revealed(request.detail) }}</pre>
  <ValueList v-if="!editing" :values="request.values" whole />
</template>

<style scoped>
p {
  margin: 0;
  font-weight: 500;
  white-space: pre-wrap;
}
/* What is being agreed to is shown whole: no part of it is behind a scroll bar. */
.code {
  max-height: none;
}
</style>

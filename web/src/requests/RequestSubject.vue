<script setup lang="ts">
import { computed } from "vue";
import type { Request } from "../api/types";
import { RequestChanges } from "../changes/lazy";
import { PastEffects } from "../revisions/lazy";
import { DependentTests } from "../testing/lazy";
import ReportText from "../workflow/ReportText.vue";
import { revealed } from "../workflow/revealed";
import ValueList from "../workflow/ValueList.vue";
import type { Purpose } from "./purpose";
import { promptOf } from "./verdict";

const props = defineProps<{ request: Request; purpose: Purpose; editing?: boolean }>();
/** Those that are being edited are shown in their fields. */
const values = computed(() => {
  const { values, fields } = props.request;
  return Object.fromEntries(Object.entries(values).filter(([name]) => !(props.editing && Object.hasOwn(fields, name))));
});
</script>

<template>
  <p>{{ promptOf(request) }}</p>
  <DependentTests v-if="request.tests?.count" :names="request.tests" />
  <PastEffects v-if="request.done_before.length" :effects="request.done_before" />
  <ReportText v-if="request.detail && purpose === 'signOff'" :text="request.detail" />
  <pre v-else-if="request.detail" class="code">{{ revealed(request.detail) }}</pre>
  <ValueList :values whole />
  <RequestChanges v-if="request.changes" :request-id="request.id" />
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

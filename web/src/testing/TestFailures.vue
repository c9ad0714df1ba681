<script setup lang="ts">
import { ref } from "vue";
import type { Schemas } from "../api/types";
import MoreButton from "../ui/MoreButton.vue";
import { revealed } from "../workflow/revealed";
import { t } from "./messages";

defineProps<{ result: Schemas["TestSummary"] }>();
const shown = ref(3);
</script>

<template>
  <div v-if="result.failures.length" class="failures" role="group" :aria-label="t.failures">
    <div v-for="({ name, how, message }, index) in result.failures.slice(0, shown)" :key="index">
      <bdi>{{ revealed(name) }}</bdi> <span class="badge">{{ t.how[how] }}</span>
      <pre v-if="message" class="code" tabindex="0">{{ revealed(message) }}</pre>
    </div>
    <MoreButton v-model="shown" :total="result.failures.length" of-tests />
  </div>
</template>

<style scoped>
.failures {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.35rem;
  outline: none;
}
bdi {
  font: 0.8125rem/1.55 var(--mono);
}
.code {
  max-height: 7.5rem;
  margin-top: 0.15rem;
  padding-block: 0.4rem;
}
</style>

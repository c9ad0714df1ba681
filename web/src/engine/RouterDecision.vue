<script setup lang="ts">
import type { Progress } from "../api/types";
import { percent } from "../i18n";
import { t } from "./messages";

defineProps<{ decision: Progress<"routed">; route: string | null }>();
</script>

<template>
  <div class="decision">
    <div class="head">
      <strong v-if="decision.label">{{ decision.label }}</strong>
      <span class="badge" :class="{ warn: decision.chosen }">{{ t.confidence(percent(decision.confidence)) }}</span>
      <span v-if="route" class="muted"><span role="img" :aria-label="t.goesTo">→</span> {{ route }}</span>
    </div>
    <div class="muted reason">{{ decision.reason }}</div>
    <div v-if="decision.chosen" class="muted">{{ t.unsure(decision.chosen) }}</div>
  </div>
</template>

<style scoped>
.decision {
  font-size: 0.875rem;
}
.head {
  display: flex;
  flex-wrap: wrap;
  align-items: baseline;
  gap: 0 0.5rem;
}
.reason {
  white-space: pre-wrap;
}
</style>

<script setup lang="ts">
import { t } from "./messages";

defineProps<{ status: keyof typeof t.statuses }>();
const TONES: Record<string, string> = {
  done: "ok",
  failed: "error",
  error: "error",
  rejected: "warn",
  stopped: "warn",
  waiting: "warn",
};
</script>

<template>
  <span class="badge" :class="TONES[status]">{{ t.statuses[status] }}</span>
</template>

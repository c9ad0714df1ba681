<script setup lang="ts">
import { t } from "../canvas/messages";
import type { PathVisit } from "./path";

defineProps<{ status: PathVisit["status"] | "reused" }>();
const TONES: Record<string, string> = { done: "ok", failed: "error", rejected: "warn", stopped: "warn" };
</script>

<template>
  <span class="badge" :class="TONES[status]">{{ t.statuses[status] }}</span>
</template>

<script setup lang="ts">
import { t } from "../status/messages";
import { type State, TONES } from "../status/wording";

defineProps<{ status: State }>();
</script>

<template>
  <span class="badge" :class="TONES[status]">{{ t.states[status] }}</span>
</template>

<script setup lang="ts">
import { t } from "./messages";
import ServerText from "./ServerText.vue";

defineProps<{ of: { problem: string; refresh: () => unknown } }>();
</script>

<template>
  <p v-if="of.problem" class="note error" role="alert">
    <span><ServerText :text="of.problem" /></span>
    <button type="button" class="button small" @click="of.refresh()">{{ t.retry }}</button>
  </p>
</template>

<style scoped>
p {
  display: flex;
  align-items: center;
  justify-content: space-between;
  gap: 0.5rem;
}
button {
  flex: none;
}
</style>

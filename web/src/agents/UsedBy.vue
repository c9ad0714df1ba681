<script setup lang="ts">
import { linkToWorkflow } from "../shell/address";
import { t } from "./messages";

defineProps<{ workflows?: string[] }>();
</script>

<template>
  <p>
    <span class="muted">{{ workflows?.length ? t.usedBy : t.unused }}</span>
    <a v-for="name in workflows" :key="name" :href="linkToWorkflow(name)">{{ name }}</a>
  </p>
</template>

<style scoped>
p {
  display: flex;
  flex-wrap: wrap;
  gap: 0 0.6rem;
  margin: 0;
  font-size: 0.875rem;
  overflow-wrap: anywhere;
}
</style>

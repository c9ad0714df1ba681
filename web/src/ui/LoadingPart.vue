<script setup lang="ts">
import { t } from "./messages";
</script>

<template>
  <div class="centered" role="status">
    <span class="spinner" />
    <p class="muted">{{ t.loading }}</p>
  </div>
</template>

<style scoped>
div {
  flex: 1;
}
</style>

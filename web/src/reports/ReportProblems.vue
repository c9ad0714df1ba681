<script setup lang="ts">
import ServerText from "../ui/ServerText.vue";
import { t } from "./messages";

defineProps<{ problems: string[] }>();
</script>

<template>
  <div v-if="problems.length" class="note warn">
    <strong>{{ t.problems }}</strong>
    <ul :aria-label="t.problems">
      <li v-for="(problem, index) in problems" :key="index"><ServerText :text="problem" /></li>
    </ul>
  </div>
</template>

<style scoped>
ul {
  margin: 0;
  padding-left: 1.4em;
}
</style>

<script setup lang="ts">
import { linkToWorkflow } from "../shell/address";
import ServerText from "../ui/ServerText.vue";
import type { Broken } from "./calls";
import { t } from "./messages";

defineProps<{ workflows: Broken[] }>();
</script>

<template>
  <div v-if="workflows.length" class="note warn broken" role="alert" tabindex="0">
    <strong>{{ t.breaks(workflows.length) }}</strong>
    <div v-for="{ name, problems } in workflows" :key="name">
      <a :href="linkToWorkflow(name)" target="_blank">{{ name }}</a>
      <ul>
        <li v-for="(problem, index) in problems" :key="index"><ServerText :text="problem.message" /></li>
      </ul>
    </div>
  </div>
</template>

<style scoped>
.broken {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.4rem;
  max-height: 16rem;
  overflow-y: auto;
}
a {
  color: inherit;
  font-weight: 600;
}
ul {
  margin: 0;
  padding-inline-start: 1.1rem;
}
</style>

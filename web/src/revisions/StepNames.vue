<script setup lang="ts">
import { computed, useId } from "vue";
import { counted } from "../i18n";
import { grouped } from "../ui/grouped";
import type { Step } from "./api";
import { t } from "./messages";

const props = defineProps<{ title: string; steps: Step[]; effects?: boolean }>();
const id = useId();
const stages = computed(() => [...grouped(props.steps, ({ stage, name }) => `${stage} ${name}`).values()]);
</script>

<template>
  <div>
    <strong :id>{{ title }}</strong>
    <ul :aria-labelledby="id">
      <li v-for="visits in stages" :key="visits[0]!.visit">
        {{ visits[0]!.name }}{{ visits.length > 1 ? ` ×${counted(visits.length)}` : "" }}
        <span v-if="effects && visits.some((it) => it.repeats_effect)" class="badge warn">{{ t.repeats }}</span>
      </li>
      <li v-if="!steps.length" class="muted">{{ t.nothing }}</li>
    </ul>
  </div>
</template>

<style scoped>
ul {
  margin: 0;
  padding-left: 1.2em;
}
</style>

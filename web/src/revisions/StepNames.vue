<script setup lang="ts">
import { computed, useId } from "vue";
import { isContainer } from "../engine/visits";
import { counted } from "../i18n";
import { grouped } from "../ui/grouped";
import type { Step } from "./api";
import { t } from "./messages";

const props = defineProps<{ title: string; steps: Step[]; effects?: boolean }>();
const id = useId();
/** A stage that only holds others is left out: it counts as redone even if all but one of them are reused. */
const stages = computed(() => {
  const working = props.steps.filter(({ kind }) => !isContainer(kind));
  return [...grouped(working, ({ stage, name }) => `${stage} ${name}`).values()];
});
/** A report's earlier visits are drafts that QA sent back, which won't be written again. */
const times = (visits: Step[]) =>
  visits.length > 1 && !visits[0]!.kind.startsWith("report") ? ` ×${counted(visits.length)}` : "";
</script>

<template>
  <div>
    <strong :id>{{ title }}</strong>
    <ul :aria-labelledby="id">
      <li v-for="visits in stages" :key="visits[0]!.visit">
        {{ visits[0]!.name }}{{ times(visits) }}
        <span v-if="effects && visits.some((it) => it.repeats_effect)" class="badge warn">{{ t.repeats }}</span>
      </li>
      <li v-if="!stages.length" class="muted">{{ t.nothing }}</li>
    </ul>
  </div>
</template>

<style scoped>
ul {
  margin: 0;
  padding-left: 1.2em;
}
</style>

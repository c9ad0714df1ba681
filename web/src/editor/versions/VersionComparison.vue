<script setup lang="ts">
import { useId } from "vue";
import { useFetched } from "../../ui/fetched";
import FetchProblem from "../../ui/FetchProblem.vue";
import type { Editing } from "../editing";
import { compare, type Side } from "./calls";
import ChangedFiles from "./ChangedFiles.vue";
import { t } from "./messages";

const props = defineProps<{ editing: Editing; sides: Map<Side, string> }>();
const from = defineModel<Side>("from", { required: true });
const to = defineModel<Side>("to", { required: true });
const id = useId();
const files = useFetched(
  () => compare(props.editing.name, from.value, to.value),
  () => [from.value, to.value, props.editing.saved.hash].join(),
);
</script>

<template>
  <div class="comparison" :aria-busy="files.pending">
    <div class="sides">
      <label :for="`${id}-from`">{{ t.from }}</label>
      <select :id="`${id}-from`" v-model="from" class="field">
        <option v-for="[side, label] in sides" :key="side" :value="side">{{ label }}</option>
      </select>
      <label :for="`${id}-to`">{{ t.to }}</label>
      <select :id="`${id}-to`" v-model="to" class="field">
        <option v-for="[side, label] in sides" :key="side" :value="side">{{ label }}</option>
      </select>
    </div>
    <FetchProblem v-if="files.problem" :of="files" />
    <p v-else-if="!files.value" class="muted">{{ t.loading }}</p>
    <ChangedFiles v-else :files="files.value" />
  </div>
</template>

<style scoped>
.comparison {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.75rem;
}
.sides {
  display: grid;
  grid-template-columns: auto minmax(0, 1fr) auto minmax(0, 1fr);
  align-items: center;
  gap: 0.5rem;
}
p {
  margin: 0;
}
</style>

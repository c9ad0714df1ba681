<script setup lang="ts">
import { computed, useId } from "vue";
import { useFetched } from "../../ui/fetched";
import FetchProblem from "../../ui/FetchProblem.vue";
import type { Editing } from "../editing";
import { type ChangedFile, compare, type Side, type Version } from "./calls";
import DiffView from "./DiffView.vue";
import { t } from "./messages";

const props = defineProps<{ editing: Editing; versions: Version[] }>();
const from = defineModel<Side>("from", { required: true });
const to = defineModel<Side>("to", { required: true });
const id = useId();
const sides = computed<Side[]>(() => [
  "draft",
  ...(props.editing.saved.published ? ["published" as const] : []),
  ...props.versions.map((version) => version.number),
]);
const label = (side: Side) => (typeof side === "number" ? t.version(side) : t.sides[side]);
const files = useFetched(
  () => compare(props.editing.name, from.value, to.value),
  () => [from.value, to.value, props.editing.saved.hash].join(),
);
const hasUnsaved = computed(() => props.editing.dirty && [from.value, to.value].includes("draft"));

/** Of a file that is listed as changed, but has no lines to show for it. */
function remark({ before, after, binary }: ChangedFile): string {
  return binary ? t.binary : before === after ? t.modeOnly : "";
}
</script>

<template>
  <div class="comparison" :aria-busy="files.pending">
    <div class="sides">
      <label :for="`${id}-from`">{{ t.from }}</label>
      <select :id="`${id}-from`" v-model="from" class="field">
        <option v-for="side in sides" :key="side" :value="side">{{ label(side) }}</option>
      </select>
      <label :for="`${id}-to`">{{ t.to }}</label>
      <select :id="`${id}-to`" v-model="to" class="field">
        <option v-for="side in sides" :key="side" :value="side">{{ label(side) }}</option>
      </select>
    </div>
    <p v-if="hasUnsaved" class="note warn">{{ t.unsaved }}</p>
    <FetchProblem v-if="files.problem" :of="files" />
    <p v-else-if="!files.value" class="muted">{{ t.loading }}</p>
    <p v-else-if="!files.value.length" class="note">{{ t.same }}</p>
    <template v-else>
      <div v-for="file in files.value" :key="file.path" class="file">
        <h3>
          <code>{{ file.path }}</code>
          <span v-if="!file.binary && file.before === null" class="badge ok">{{ t.added }}</span>
          <span v-if="!file.binary && file.after === null" class="badge error">{{ t.removed }}</span>
        </h3>
        <p v-if="remark(file)" class="note">{{ remark(file) }}</p>
        <DiffView v-else :before="file.before" :after="file.after" />
      </div>
    </template>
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
h3 {
  display: flex;
  align-items: baseline;
  gap: 0.4rem;
  margin: 0 0 0.35rem;
  font-size: 0.8125rem;
}
p {
  margin: 0;
}
</style>

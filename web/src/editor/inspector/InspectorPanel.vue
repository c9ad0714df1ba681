<script setup lang="ts">
import { computed } from "vue";
import { listOf } from "../../canvas/data";
import SchemaGate from "../../forms/SchemaGate.vue";
import { valuesOf } from "../../forms/values";
import type { Editing } from "../editing";
import InspectorForm from "./InspectorForm.vue";
import { useLibraryNames } from "./names";

const { editing } = defineProps<{ editing: Editing }>();
const library = useLibraryNames();
const stages = computed(() => listOf(editing.data.stages).map(valuesOf));
// The form goes by place and not by id, so that it outlives a renaming.
const index = computed(() =>
  editing.selected === null ? -1 : stages.value.findIndex((it) => it.id === editing.selected),
);
</script>

<template>
  <div class="inspector">
    <SchemaGate v-slot="{ schema }">
      <InspectorForm :key="`${index} ${stages[index]?.kind}`" :editing :schema :stages :index :library />
    </SchemaGate>
  </div>
</template>

<style scoped>
.inspector {
  padding: 0.85rem 1rem 1.5rem;
}
</style>

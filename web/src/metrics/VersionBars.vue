<script setup lang="ts">
import { computed } from "vue";
import { counted } from "../i18n";
import { shortHash } from "../insight/figures";
import BarCell from "./BarCell.vue";
import { FIGURE_NAMES, FIGURES, labelOf, scaleOf, type Version } from "./figures";
import FigureTable from "./FigureTable.vue";
import { t } from "./messages";

const props = defineProps<{ versions: Version[]; shown: Version }>();
defineEmits<{ show: [hash: string] }>();
const columns = computed(() =>
  FIGURE_NAMES.map((name) => ({ name, full: scaleOf(name, props.versions.map(FIGURES[name])) })),
);
</script>

<template>
  <section>
    <h2>{{ t.byVersion }}</h2>
    <FigureTable :label="t.byVersion" :headings="[t.version, t.runs, ...FIGURE_NAMES.map((it) => t.figures[it])]">
      <tr v-for="version in versions" :key="version.hash">
        <th scope="row">
          <button
            :aria-pressed="version === shown"
            :title="t.showStages(labelOf(version))"
            @click="$emit('show', version.hash)"
          >
            {{ labelOf(version) }}
          </button>
          <code v-if="version.version" class="muted">{{ shortHash(version.hash) }}</code>
        </th>
        <td>{{ counted(version.runs) }}</td>
        <BarCell v-for="{ name, full } in columns" :key="name" :reading="FIGURES[name](version)" :full />
      </tr>
    </FigureTable>
  </section>
</template>

<style scoped>
button {
  padding: 0.15rem 0.4rem;
  border: 0;
  border-radius: 6px;
  background: none;
  color: var(--accent);
  font: inherit;
  text-align: start;
  cursor: pointer;
}
button[aria-pressed="true"] {
  background: var(--accent-soft);
  font-weight: 600;
}
</style>

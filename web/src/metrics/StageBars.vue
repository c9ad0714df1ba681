<script setup lang="ts">
import { computed } from "vue";
import { counted } from "../i18n";
import { t as status } from "../status/messages";
import { stageLabel } from "../status/wording";
import BarCell from "./BarCell.vue";
import { labelOf, scaleOf, share, time, type Version } from "./figures";
import FigureTable from "./FigureTable.vue";
import { t } from "./messages";

const props = defineProps<{ version: Version }>();
const COLUMNS = ["errors", "p95", "retries", "rejections"] as const;
const REFUSERS = ["protect", "check", "tests", "reviewer", "person"] as const;

const rows = computed(() =>
  props.version.stages.map(({ stage, name, workflow, error_rate, p95_seconds, retries, rejections }) => {
    const refusers = REFUSERS.filter((by) => rejections[by]);
    const total = refusers.reduce((sum, by) => sum + rejections[by], 0);
    return {
      stage,
      label: stageLabel({ name, workflow }),
      visits: error_rate.whole,
      errors: share(error_rate),
      p95: time(p95_seconds),
      retries: { value: retries, text: counted(retries) },
      rejections: { value: total, text: counted(total) },
      by: refusers.map((by) => `${t.refusers[by]} ${counted(rejections[by])}`).join(" · "),
    };
  }),
);
const columns = computed(() =>
  COLUMNS.map((name) => {
    const readings = rows.value.map((row) => row[name]);
    return { name, full: scaleOf(name, readings) };
  }),
);
const title = computed(() => t.stagesOf(labelOf(props.version)));
</script>

<template>
  <section>
    <h2 aria-live="polite">{{ title }}</h2>
    <FigureTable
      v-if="rows.length"
      :label="title"
      :headings="[t.stage, t.visits, t.figures.errors, t.figures.p95, status.retries, status.rejections]"
    >
      <tr v-for="row in rows" :key="row.stage">
        <th scope="row">{{ row.label }}</th>
        <td>{{ counted(row.visits) }}</td>
        <BarCell v-for="{ name, full } in columns" :key="name" :reading="row[name]" :full>
          <small v-if="name === 'rejections'" class="muted">{{ row.by }}</small>
        </BarCell>
      </tr>
    </FigureTable>
    <p v-else class="muted">{{ t.noStages }}</p>
  </section>
</template>

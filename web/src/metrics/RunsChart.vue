<script setup lang="ts">
import { computed } from "vue";
import type { Schemas } from "../api/types";
import { counted, language } from "../i18n";
import { t as status } from "../status/messages";
import FigureTable from "./FigureTable.vue";
import { t } from "./messages";

const props = defineProps<{ metrics: Schemas["Metrics"] }>();
const OUTCOMES = ["done", "failed", "stopped", "amended", "live"] as const;
const wordFor = (outcome: (typeof OUTCOMES)[number]) => (outcome === "live" ? t.live : status.states[outcome]);

const hourly = computed(() => props.metrics.period_seconds < 86_400);
const title = computed(() => (hourly.value ? t.byHour : t.byDay));
const periods = computed(() => {
  const time = hourly.value ? ({ hour: "numeric", minute: "2-digit" } as const) : { timeZone: "UTC" };
  const format = new Intl.DateTimeFormat(language.value, { month: "short", day: "numeric", ...time });
  return props.metrics.periods.map((period) => {
    const name = format.format(new Date(period.start));
    const found = OUTCOMES.filter((it) => period[it]);
    const words = [name, ...found.map((it) => `${wordFor(it)} ${counted(period[it])}`)].join("\n");
    return { ...period, name, found, words, total: found.reduce((sum, it) => sum + period[it], 0) };
  });
});
const most = computed(() => Math.max(1, ...periods.value.map((it) => it.total)));
</script>

<template>
  <section>
    <h2>{{ title }}</h2>
    <ul class="legend">
      <li v-for="name in OUTCOMES" :key="name">
        <i :class="name" />{{ wordFor(name) }} {{ counted(metrics.total.outcomes[name]) }}
      </li>
    </ul>
    <div class="chart muted" aria-hidden="true">
      <div class="scale">
        <span>{{ counted(most) }}</span>
        <span>0</span>
      </div>
      <div class="bars">
        <div v-for="period in periods" :key="period.start" :title="period.words">
          <i
            v-for="name in period.found"
            :key="name"
            :class="name"
            :style="{ height: `${(100 * period[name]) / most}%` }"
          />
        </div>
      </div>
      <div class="dates">
        <span>{{ periods[0]?.name }}</span>
        <span>{{ periods.at(-1)?.name }}</span>
      </div>
    </div>
    <details>
      <summary class="muted">{{ t.asTable }}</summary>
      <FigureTable :label="title" :headings="[t.started, ...OUTCOMES.map((it) => wordFor(it))]">
        <tr v-for="period in periods.filter((it) => it.total)" :key="period.start">
          <th scope="row">{{ period.name }}</th>
          <td v-for="name in OUTCOMES" :key="name">{{ counted(period[name]) }}</td>
        </tr>
      </FigureTable>
    </details>
  </section>
</template>

<style scoped>
.legend {
  display: flex;
  flex-wrap: wrap;
  gap: 0.25rem 1rem;
  margin: 0 0 0.75rem;
  padding: 0;
  font-size: 0.8125rem;
  list-style: none;
}
.legend i {
  display: inline-block;
  width: 0.8rem;
  height: 0.8rem;
  margin-inline-end: 0.35rem;
  vertical-align: -0.1rem;
}
.chart {
  display: grid;
  grid-template: 9rem auto / auto minmax(0, 1fr);
  gap: 0.25rem 0.5rem;
  font-size: 0.75rem;
}
.scale,
.dates {
  display: flex;
  justify-content: space-between;
}
.scale {
  flex-direction: column;
  line-height: 1;
  text-align: end;
}
.dates {
  grid-column: 2;
}
.bars {
  display: flex;
  border-block: 1px solid var(--border);
}
.bars div {
  display: flex;
  flex: 1;
  flex-direction: column-reverse;
  align-items: center;
}
.bars div:hover {
  background: var(--surface);
}
.bars i {
  width: 75%;
  min-height: 1px;
}
/* Each has a pattern too, for those who can't tell the colours apart. */
i {
  forced-color-adjust: none;
}
.done {
  background: var(--accent);
}
.failed {
  background: repeating-linear-gradient(45deg, var(--danger) 0 4px, var(--danger-soft) 4px 6px);
}
.stopped {
  background: repeating-linear-gradient(90deg, var(--warn) 0 2px, var(--warn-soft) 2px 4px);
}
.amended {
  background: repeating-linear-gradient(-45deg, var(--name) 0 1.5px, var(--bg) 1.5px 4px);
}
.live {
  background: var(--hover);
  box-shadow: inset 0 0 0 1px var(--border-strong);
}
</style>

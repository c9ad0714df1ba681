<script setup lang="ts">
import { computed, ref, watch } from "vue";
import { t as status } from "../status/messages";
import AppIcon from "../ui/AppIcon.vue";
import { shortHash } from "./figures";
import { choose, field, filter, PERIOD_DAYS, STATES } from "./filter";
import { t } from "./messages";

const TYPING_PAUSE = 200;

/** The dashboard filters by workflow and period alone, and always has a period. */
const props = defineProps<{ workflows: readonly string[]; dashboardPeriod?: keyof typeof PERIOD_DAYS }>();
const workflow = field("workflow", { hash: "" });
const [state, from, to] = [field("state"), field("from"), field("to")];
const period = computed({
  get: () => props.dashboardPeriod ?? filter.value.period,
  set: (period) => choose({ period, from: "", to: "" }),
});
const names = computed(() => [...new Set([...props.workflows, workflow.value])].filter(Boolean));

const words = ref(filter.value.q);
watch(field("q"), (q) => (words.value = q));
watch(words, (q, _, onCleanup) => {
  const timer = setTimeout(() => q === filter.value.q || choose({ q }), TYPING_PAUSE);
  onCleanup(() => clearTimeout(timer));
});
</script>

<template>
  <div class="filters" role="search" :aria-label="t.filters">
    <label v-if="!dashboardPeriod" class="search">
      {{ t.search }}
      <input v-model="words" class="field" type="search" maxlength="200" :placeholder="t.searchHint" />
    </label>
    <label>
      {{ t.workflow }}
      <select v-model="workflow" class="field">
        <option value="">{{ t.any }}</option>
        <option v-for="name in names" :key="name" :value="name">{{ name }}</option>
      </select>
    </label>
    <label v-if="!dashboardPeriod">
      {{ t.status }}
      <select v-model="state" class="field">
        <option value="">{{ t.any }}</option>
        <option v-for="name in STATES" :key="name" :value="name">{{ status.states[name] }}</option>
      </select>
    </label>
    <label>
      {{ t.started }}
      <select v-model="period" class="field">
        <option v-if="!dashboardPeriod" value="">{{ t.any }}</option>
        <option v-for="(_, name) in PERIOD_DAYS" :key="name" :value="name">{{ t.periods[name] }}</option>
        <option v-if="!dashboardPeriod" value="dates">{{ t.periods.dates }}</option>
      </select>
    </label>
    <template v-if="period === 'dates'">
      <label>{{ t.from }}<input v-model="from" class="field" type="date" /></label>
      <label>{{ t.to }}<input v-model="to" class="field" type="date" /></label>
    </template>
    <button
      v-if="filter.hash && !dashboardPeriod"
      class="button"
      :aria-label="t.everyVersion(shortHash(filter.hash))"
      @click="choose({ hash: '' })"
    >
      {{ t.version }} <code>{{ shortHash(filter.hash) }}</code><AppIcon name="close" />
    </button>
  </div>
</template>

<style scoped>
.filters {
  display: flex;
  flex-wrap: wrap;
  align-items: end;
  gap: 0.5rem;
}
label {
  flex: 1 1 6rem;
  min-width: 0;
  max-width: 14rem;
  color: var(--muted);
  font-size: 0.8125rem;
}
.search {
  flex: 2 1 16rem;
  max-width: none;
}
.field {
  color: var(--text);
}
</style>

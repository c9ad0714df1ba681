<script setup lang="ts">
import AppIcon from "../ui/AppIcon.vue";
import { shortHash } from "./figures";
import { chosen } from "./filter";
import { t } from "./messages";

defineProps<{ workflows: readonly string[] }>();
const STATUSES = ["running", "waiting", "done", "stopped", "failed"] as const;
</script>

<template>
  <div class="filters">
    <label>
      {{ t.workflow }}
      <select v-model="chosen.filter.workflow" class="field" @change="chosen.filter.hash = ''">
        <option value="">{{ t.any }}</option>
        <option v-for="name in workflows" :key="name" :value="name">{{ name }}</option>
      </select>
    </label>
    <label>
      {{ t.status }}
      <select v-model="chosen.filter.status" class="field">
        <option value="">{{ t.any }}</option>
        <option v-for="name in STATUSES" :key="name" :value="name">{{ t.statuses[name] }}</option>
      </select>
    </label>
    <label>
      {{ t.started }}
      <select v-model="chosen.filter.period" class="field">
        <option value="">{{ t.any }}</option>
        <option v-for="(words, name) in t.periods" :key="name" :value="name">{{ words }}</option>
      </select>
    </label>
    <template v-if="chosen.filter.period === 'dates'">
      <label>{{ t.from }}<input v-model="chosen.filter.from" class="field" type="date" /></label>
      <label>{{ t.to }}<input v-model="chosen.filter.to" class="field" type="date" /></label>
    </template>
    <button
      v-if="chosen.filter.hash"
      class="button"
      :aria-label="t.everyVersion(shortHash(chosen.filter.hash))"
      @click="chosen.filter.hash = ''"
    >
      {{ t.version }} <code>{{ shortHash(chosen.filter.hash) }}</code><AppIcon name="close" />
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
  flex: 1 1 6.5rem;
  min-width: 0;
  max-width: 14rem;
  color: var(--muted);
  font-size: 0.8125rem;
}
.field {
  color: var(--text);
}
</style>

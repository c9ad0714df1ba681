<script setup lang="ts">
import { computed } from "vue";
import { TestResult } from "../testing/lazy";
import ServerText from "../ui/ServerText.vue";
import { revealed } from "../workflow/revealed";
import ValueList from "../workflow/ValueList.vue";
import { t } from "./messages";
import type { PathVisit } from "./path";

const props = defineProps<{ visit: PathVisit }>();
const input = computed(() => ({ ...(props.visit.item && { item: props.visit.item.value }), ...props.visit.input }));
/** An error, a rejection or a reviewer's words stand in for a missing summary, and are shown in their own place. */
const summary = computed(() => {
  const { summary, error, review, refusals } = props.visit;
  return [error, review, refusals.at(-1)?.feedback].includes(summary) ? null : summary;
});
const asText = (value: unknown) => revealed(JSON.stringify(value, null, 1));
</script>

<template>
  <div class="detail" :data-nothing="t.nothing">
    <p v-if="visit.reused" class="muted">{{ t.reused }}</p>
    <ValueList :values="input" :title="t.input" />
    <p v-for="(refusal, index) in visit.refusals" :key="index" class="note warn">
      <strong>{{ t.refusedBy[refusal.by] }}</strong> · <ServerText :text="revealed(refusal.feedback)" />
    </p>
    <p v-if="summary"><ServerText :text="summary" /></p>
    <slot v-if="Object.keys(visit.output).length" />
    <div v-for="(check, index) in visit.checks" :key="index">
      <span class="badge" :class="check.exit_code === 0 ? 'ok' : 'error'">
        {{ check.exit_code === null ? t.timedOut : t.exit(check.exit_code) }}
      </span>
      {{ " " }}<code>{{ check.command }}</code>
      <p v-if="check.files_changed" class="muted">{{ t.filesChangedSince }}</p>
      <pre v-if="check.output" class="code" tabindex="0">{{ check.output }}</pre>
    </div>
    <TestResult v-if="visit.tests && !visit.tests.problem" :result="visit.tests" />
    <p v-if="visit.review !== null" class="note">
      <strong>{{ t.reviewed }}</strong>{{ visit.review && ` · ${visit.review}` }}
    </p>
    <p v-if="visit.signed_by" class="muted">{{ t.signedOff(visit.signed_by) }}</p>
    <p v-if="visit.error" class="note error"><ServerText :text="visit.error" /></p>
    <p v-if="visit.errors > (visit.error ? 1 : 0)" class="muted">{{ t.errors(visit.errors) }}</p>
    <table v-if="visit.changes.length">
      <thead>
        <tr>
          <th v-for="heading in t.changes" :key="heading" scope="col" class="muted">{{ heading }}</th>
        </tr>
      </thead>
      <tbody>
        <tr v-for="change in visit.changes" :key="change.name">
          <th scope="row">
            <code>{{ change.name }}</code>
          </th>
          <td>
            <code v-if="change.existed">{{ asText(change.before) }}</code>
            <span v-else class="muted">{{ t.unset }}</span>
          </td>
          <td>
            <code>{{ asText(change.after) }}</code>
          </td>
        </tr>
      </tbody>
    </table>
    <p v-if="visit.route && visit.status !== 'running'" class="muted">{{ t.route(visit.route) }}</p>
  </div>
</template>

<style scoped>
.detail {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.5rem;
  padding: 0.15rem 0 0.75rem;
  overflow-wrap: anywhere;
}
.detail:empty::before {
  content: attr(data-nothing);
  color: var(--muted);
}
p {
  margin: 0;
  font-size: inherit;
  white-space: pre-wrap;
}
table {
  width: 100%;
  border-collapse: collapse;
  table-layout: fixed;
}
th,
td {
  padding: 0.15rem 0.5rem 0.15rem 0;
  font-weight: normal;
  text-align: left;
  vertical-align: top;
}
tbody tr {
  border-top: 1px solid var(--border);
}
</style>

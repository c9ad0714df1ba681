<script setup lang="ts">
/** What a `tests` gate found: one line that opens into the names. Why a gate is shut needs no click. */
import { computed } from "vue";
import type { Schemas } from "../api/types";
import ServerText from "../ui/ServerText.vue";
import EventFold from "../workflow/EventFold.vue";
import { revealed } from "../workflow/revealed";
import { t } from "./messages";
import TestFailures from "./TestFailures.vue";
import TestNames from "./TestNames.vue";

const props = defineProps<{ result: Schemas["TestSummary"]; stage?: string; again?: boolean }>();

const counts = computed(() => {
  const { has_report, passed, failed, skipped, fixed, flaky, hidden, hidden_failed, new: added } = props.result;
  if (!has_report) return t.exit[failed ? "failed" : "passed"];
  const numbers = { failed, passed, skipped, fixed: fixed.count, new: added.count, flaky: flaky.count };
  const words = (Object.keys(numbers) as (keyof typeof numbers)[]).map(
    (it) => numbers[it] && t.counts[it](numbers[it]),
  );
  return [...words, hidden && t.hidden(hidden, hidden_failed)].filter(Boolean).join(" · ");
});
const verdict = computed(() =>
  props.result.problem
    ? { badge: t.verdicts.failed, tone: "warn" }
    : { badge: t.verdicts[props.result.expect === "red" ? "red" : "passed"], tone: "ok" },
);
</script>

<template>
  <div class="test-result">
    <EventFold :label="stage ? (again ? t.again : t.of)(stage) : t.tests" :subject="counts" v-bind="verdict">
      <pre class="code" tabindex="0">{{ revealed(result.command) }}</pre>
      <span class="muted">{{
        [counts, result.has_report || t.statusOnly, result.reused || t.seconds(result.seconds.toFixed(1))]
          .filter((it) => it && it !== true)
          .join(" · ")
      }}</span>
      <TestNames v-for="(title, list) in result.has_report ? t.lists : {}" :key="list" :title :names="result[list]" />
      <TestFailures v-if="!result.problem" :result />
    </EventFold>
    <div v-if="result.problem || result.notes.length" class="below">
      <p v-if="result.problem" class="note warn" tabindex="0">
        <ServerText :text="revealed(t.problem(result.problem))" />
      </p>
      <TestFailures v-if="result.problem" :result />
      <p v-for="note in result.notes" :key="note" class="muted"><ServerText :text="revealed(note)" /></p>
    </div>
  </div>
</template>

<style scoped>
.below {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.35rem;
  margin: 0.1rem 0 0.5rem 1.4rem;
  font-size: 0.8125rem;
  overflow-wrap: anywhere;
}
p {
  margin: 0;
}
.note {
  max-height: 16rem;
  overflow-y: auto;
}
</style>

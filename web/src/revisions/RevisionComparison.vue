<script setup lang="ts">
import { computed, reactive } from "vue";
import DiffView from "../editor/versions/DiffView.vue";
import { t as words } from "../reports/messages";
import ReportDownloads from "../reports/ReportDownloads.vue";
import ReportProblems from "../reports/ReportProblems.vue";
import { useFetched } from "../ui/fetched";
import FetchProblem from "../ui/FetchProblem.vue";
import LoadingPart from "../ui/LoadingPart.vue";
import EventFold from "../workflow/EventFold.vue";
import { t as workflow } from "../workflow/messages";
import { outcomeOf, type Revision } from "./api";
import { compare, type Compared } from "./compare";
import { t } from "./messages";

/** `progress` changes as the latest revision moves on. */
const props = defineProps<{ from: string; to: string; revisions: Revision[]; progress: string }>();
const outcomes = useFetched(
  () => Promise.all([outcomeOf(props.from), outcomeOf(props.to)]),
  () => props.progress,
);
const stages = computed(() => outcomes.value && compare(...outcomes.value));
const reports = computed(() =>
  [props.from, props.to].flatMap((runId, side) => {
    const { revision } = props.revisions.find((it) => it.run_id === runId)!;
    return outcomes.value?.[side]?.reports.map((report) => ({ runId, revision, report })) ?? [];
  }),
);
const toggled = reactive(new Map<string, boolean>());
const differs = ({ before, after }: Compared) => before !== after;
</script>

<template>
  <FetchProblem :of="outcomes" />
  <p v-if="outcomes.value?.some(({ path }) => path.omitted)" class="note warn">{{ t.omitted }}</p>
  <section
    v-for="{ runId, revision, report } in reports"
    :key="`${runId} ${report.visit}`"
    :aria-label="`${workflow.revision(revision)}: ${report.title}`"
  >
    <div class="report">
      <span class="title">{{ workflow.revision(revision) }} · {{ report.title }}</span>
      <span class="badge" :class="report.draft ? 'warn' : 'ok'">{{ report.draft ? words.draft : words.passed }}</span>
      <ReportDownloads :run-id :report />
    </div>
    <ReportProblems :problems="report.problems" />
  </section>
  <div v-if="stages" role="group" :aria-label="t.stages">
    <EventFold
      v-for="stage in stages"
      :key="stage.key"
      :open="toggled.get(stage.key) ?? (stage.isReport && differs(stage))"
      :label="stage.name"
      :badge="t.changes[stage.change]"
      :tone="differs(stage) ? 'warn' : ''"
      @update:open="toggled.set(stage.key, $event)"
    >
      <DiffView v-if="differs(stage)" :before="stage.before" :after="stage.after" />
      <pre v-else-if="stage.after" class="code" tabindex="0">{{ stage.after }}</pre>
    </EventFold>
  </div>
  <LoadingPart v-else-if="outcomes.pending" />
</template>

<style scoped>
section {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.35rem;
  margin-bottom: 0.6rem;
  font-size: 0.875rem;
}
.report {
  display: flex;
  flex-wrap: wrap;
  align-items: center;
  gap: 0.35rem;
}
.title {
  flex: 1 1 12rem;
}
</style>

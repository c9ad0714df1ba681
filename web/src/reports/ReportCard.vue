<script setup lang="ts">
import { computed, useTemplateRef } from "vue";
import type { Conversation } from "../chat/conversation";
import { badgeOf } from "../engine/badge";
import { timelineOf } from "../engine/timeline";
import VisitErrors from "../engine/VisitErrors.vue";
import type { Visit } from "../engine/visits";
import FeedbackButton from "../revisions/FeedbackButton.vue";
import { feedbackOn, revisedBy } from "../revisions/standing";
import { useFetched } from "../ui/fetched";
import FetchProblem from "../ui/FetchProblem.vue";
import EventFold from "../workflow/EventFold.vue";
import { reportsOf } from "./api";
import CitedText from "./CitedText.vue";
import EvidenceList from "./EvidenceList.vue";
import { ledgerOf, tallyOf } from "./ledgers";
import { t } from "./messages";
import ReportDownloads from "./ReportDownloads.vue";
import ReportProblems from "./ReportProblems.vue";
import { useSelection } from "./selection";
import StartFrom from "./StartFrom.vue";

const props = defineProps<{ visit: Visit; conversation: Conversation }>();
const passage = useSelection(useTemplateRef("body"));
const standing = computed(() => badgeOf(props.visit, props.conversation));
const latest = computed(() => revisedBy(props.visit, props.conversation));
const runId = computed(() => latest.value ?? props.visit.run);

// QA's verdict comes after the report, so it is read again whenever its run has moved.
const fetched = useFetched(
  async () => (runId.value ? reportsOf(runId.value) : null),
  () => {
    const { history, status, review } = (latest.value && props.conversation.snapshot) || {};
    return [runId.value, history?.length, status, review?.rejections].join();
  },
);
/** The server keeps the files and the verdict of a stage's last report only. */
const report = computed(() => fetched.value?.find((it) => it.visit === props.visit.id));

const text = computed(() => {
  const { finished, thread, events } = props.visit;
  if (finished) return String(finished.output.text);
  const reply = events.findLast((event) => event.type === "reply");
  return props.conversation.drafts[thread ?? ""] || reply?.data.text || "";
});
const title = computed(() => (/^\s*# /.test(text.value) ? "" : String(props.visit.finished?.output.title ?? "")));
const items = computed(() => {
  const known = (report.value ?? fetched.value?.[0])?.items;
  return known ?? [...timelineOf(props.conversation).current.values()].flatMap((it) => ledgerOf(it)?.items ?? []);
});
</script>

<template>
  <article class="card report-card" :aria-label="t.report" :aria-busy="standing.busy">
    <div class="row">
      <strong class="clipped name">{{ visit.name }}</strong>
      <span v-if="standing.badge" class="badge" :class="standing.tone">{{ standing.badge }}</span>
      <span v-if="standing.busy" class="spinner" role="img" :aria-label="t.writing" />
      <span v-if="report && !report.draft" class="badge ok">{{ t.passed }}</span>
      <span v-else-if="fetched.value || !visit.finished" class="badge warn">{{ t.draft }}</span>
    </div>
    <ReportProblems v-if="report" :problems="report.problems" />
    <h2 v-if="title">{{ title }}</h2>
    <div v-if="text" ref="body">
      <CitedText :text :items :refused="report?.refused_figures" :stages="conversation.stages" />
    </div>
    <VisitErrors :visit />
    <FetchProblem :of="fetched" />
    <template v-if="report && runId">
      <EventFold :label="t.evidence" :subject="tallyOf(report)"
        ><EvidenceList :ledger="report" :stages="conversation.stages"
      /></EventFold>
      <div class="row foot" :class="{ held: passage && latest }">
        <ReportDownloads :run-id :report />
        <StartFrom v-if="report.files.length" :run-id :names="report.files.map((file) => file.name)" />
        <FeedbackButton class="feedback" v-bind="feedbackOn(visit, conversation)" :passage />
      </div>
    </template>
  </article>
</template>

<style scoped>
.report-card {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.6rem;
  margin: 0.4rem 0;
  padding: 0.65rem 1rem;
  overflow-wrap: anywhere;
}
.row {
  display: flex;
  align-items: center;
  gap: 0.45rem;
}
.name {
  flex: 1;
  color: var(--accent);
  font-size: 0.8125rem;
}
h2 {
  margin: 0;
  font-size: 1.3em;
}
.foot {
  flex-wrap: wrap;
  padding: 0.6rem 0 0.2rem;
  border-top: 1px solid var(--border);
  background: var(--bg);
}
/* The button for a selected passage stays in sight, however long the report is. */
.held {
  position: sticky;
  bottom: 0;
}
.feedback {
  margin-left: auto;
}
</style>

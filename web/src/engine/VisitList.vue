<script setup lang="ts">
import { computed, ref } from "vue";
import type { Conversation } from "../chat/conversation";
import { counted } from "../i18n";
import { FinishedOutput } from "../renderers/lazy";
import { EvidenceVisit, ReportVisit } from "../reports/lazy";
import MoreButton from "../ui/MoreButton.vue";
import EventFold from "../workflow/EventFold.vue";
import ContainerVisit from "./ContainerVisit.vue";
import { t } from "./messages";
import StepVisit from "./StepVisit.vue";
import { foremost, isContainer, isLive, rowsOf, trackOf, within, type Visit } from "./visits";
import WorkerVisit from "./WorkerVisit.vue";

/** `each`: every visit has a row, as inside the fold of steering steps. */
const props = defineProps<{ visits: Visit[]; conversation: Conversation; each?: boolean }>();
const shown = ref(12);
const rows = computed(() => (props.each ? props.visits.map((visit) => [visit]) : rowsOf(props.visits)));
const isNotable = (visit: Visit) => isLive(visit) || visit.state === "failed";
const kept = computed(() =>
  foremost(rows.value, shown.value, ([visit], index) => index + (within(visit!, isNotable) ? rows.value.length : 0)),
);
const namesOf = (row: Visit[]) => [...new Set(row.map((visit) => visit.name))].join(", ");

function viewOf({ kind, children }: Visit) {
  if (kind === "agent") return WorkerVisit;
  if (kind === "report") return ReportVisit;
  if (kind === "evidence") return EvidenceVisit;
  return isContainer(kind) || children.length ? ContainerVisit : StepVisit;
}
</script>

<template>
  <div class="visits">
    <MoreButton v-model="shown" :total="rows.length" />
    <template v-for="row in kept" :key="`${row[0]!.seq} ${trackOf(row[0]!)} ${row[0]!.id}`">
      <EventFold v-if="row.length > 1" :label="t.routine(counted(row.length))" :subject="namesOf(row)">
        <VisitList :visits="row" :conversation each />
      </EventFold>
      <component :is="viewOf(row[0]!)" v-else :visit="row[0]!" :conversation />
      <FinishedOutput v-if="!row[1] && row[0]!.finished" :run="row[0]!.run" :finished="row[0]!.finished" />
    </template>
  </div>
</template>

<style scoped>
.visits {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  align-content: start;
  gap: 0.1rem;
}
</style>

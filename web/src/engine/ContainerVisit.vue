<script setup lang="ts">
import { computed, ref } from "vue";
import type { Conversation } from "../chat/conversation";
import { counted } from "../i18n";
import MoreButton from "../ui/MoreButton.vue";
import EventFold from "../workflow/EventFold.vue";
import ValueList from "../workflow/ValueList.vue";
import WorkflowEvent from "../workflow/WorkflowEvent.vue";
import { badgeOf } from "./badge";
import { t } from "./messages";
import VisitErrors from "./VisitErrors.vue";
import VisitList from "./VisitList.vue";
import { foremost, isLive, trackOf, tracksOf, within, type Visit } from "./visits";

const RANKS: Partial<Record<Visit["state"], number>> = { failed: 3, running: 2, waiting: 1 };

const props = defineProps<{ visit: Visit; conversation: Conversation }>();
const shown = ref(6);
const hasWorkers = computed(() => within(props.visit, ({ kind }) => kind === "agent"));
const tracks = computed(() => (props.visit.kind === "parallel" || props.visit.concurrent ? tracksOf(props.visit) : []));
const kept = computed(() => foremost(tracks.value, shown.value, (track) => RANKS[track.at(-1)!.state] ?? 0));

const tally = computed(() => {
  const { children, kind } = props.visit;
  // With no kind its start is not loaded, so it has had more.
  if (!tracks.value.length) return children.length ? t.steps(counted(children.length) + (kind ? "" : "+")) : "";
  const states = tracks.value.map((track) => track.at(-1)!.state).map((state) => (state in t.tally ? state : "done"));
  return Object.entries(t.tally)
    .flatMap(([state, word]) => {
      const count = states.filter((it) => it === state).length;
      return count ? [`${counted(count)} ${word}`] : [];
    })
    .join(" · ");
});

/** Its error only repeats that of a stage within it. */
const echoes = computed(() => {
  const own = props.visit.errors.at(-1)?.detail;
  return own && props.visit.children.some(({ errors }) => errors.some(({ detail }) => own.endsWith(detail)));
});

const testsAtJoin = computed(() =>
  props.visit.events.filter(({ data }) => "step" in data && ["tested", "tests_answered"].includes(data.step)),
);

const chosen = ref<boolean>();
const open = computed({
  get() {
    const { visit } = props;
    // Were those within others open too, nesting would multiply what is drawn.
    if (visit.parent) return chosen.value ?? (hasWorkers.value && !visit.parent.parent && within(visit, isLive));
    return chosen.value ?? (hasWorkers.value || visit.kind !== "loop" || within(visit, (it) => it.state === "failed"));
  },
  set: (wanted) => (chosen.value = wanted),
});
</script>

<template>
  <div class="container">
    <EventFold
      v-model:open="open"
      :label="visit.name || t.unseen"
      :subject="[t.kinds[visit.kind] ?? visit.kind, tally].filter(Boolean).join(' · ')"
      v-bind="badgeOf(visit, conversation)"
    >
      <ValueList :title="t.given" :values="visit.values" />
      <div v-if="tracks.length" class="tracks" :class="{ beside: hasWorkers }">
        <VisitList v-for="track in kept" :key="trackOf(track[0]!)" :visits="track" :conversation />
      </div>
      <VisitList v-else :visits="visit.children" :conversation />
      <MoreButton v-model="shown" :total="tracks.length" />
      <WorkflowEvent v-for="event in testsAtJoin" :key="event.seq" :event :conversation />
    </EventFold>
    <VisitErrors v-if="!(open && echoes)" class="errors" :visit />
  </div>
</template>

<style scoped>
.tracks {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
}
.beside {
  grid-template-columns: repeat(auto-fit, minmax(min(14rem, 100%), 1fr));
  column-gap: 0.6rem;
}
.errors {
  margin-left: 1.4rem;
}
</style>

<script setup lang="ts">
import { computed } from "vue";
import { EventChanges } from "../changes/lazy";
import type { Conversation } from "../chat/conversation";
import { stageLabel } from "../status/wording";
import { PastEffects } from "../revisions/lazy";
import ServerText from "../ui/ServerText.vue";
import EventFold from "../workflow/EventFold.vue";
import { nameOf } from "../workflow/steps";
import ValueList from "../workflow/ValueList.vue";
import WorkflowEvent from "../workflow/WorkflowEvent.vue";
import { badgeOf } from "./badge";
import { t } from "./messages";
import VisitErrors from "./VisitErrors.vue";
import { ancestorsOf, type Visit } from "./visits";

/** The output of a command that printed nothing. */
const SILENCE = '{"text":""}';

const props = defineProps<{ visit: Visit; conversation: Conversation }>();

/** The outline is of the latest run's own workflow, so it may be of no use. */
const stages = computed(() => {
  const { visit, conversation } = props;
  const known = conversation.stages.some((it) => it.id === visit.stage && (!visit.kind || it.name === visit.name));
  return known && !ancestorsOf(visit).some(({ kind }) => kind === "workflow") ? conversation.stages : [];
});
const about = computed(() => {
  const { finished, stage, kind, state } = props.visit;
  if (finished?.status === "done" || state === "rejected") {
    const route = kind === "switch" && finished?.route;
    return route ? `→ ${nameOf(stages.value, route)} · ${finished.summary}` : finished?.summary;
  }
  return stages.value.find((it) => it.id === stage)?.goal;
});
const plain = computed(() => props.visit.finished?.outcome === "done");
const given = computed(() => {
  const { effect, values } = props.visit;
  return effect?.step === "effect_started"
    ? { title: t.arguments, values: effect.arguments }
    : { title: t.given, values };
});
/** QA's rules give a verdict with no audit behind it, and the stage's own line has that. */
const told = computed(() => {
  const { kind, events } = props.visit;
  const audited = events.some(({ data }) => "step" in data && data.step === "reviewing");
  return kind === "report_qa" && !audited ? [] : events;
});
// A review's audit and a person's request have lines of their own, which say it all.
const hasLine = computed(() => {
  const { kind, state, errors, parent, finished } = props.visit;
  if (errors.length || state === "cancelled" || finished?.outcome === "overridden") return true;
  return kind === "review" || kind === "report_qa" ? !told.value.length : kind !== "human" || Boolean(parent);
});
</script>

<template>
  <ValueList v-if="visit.kind === 'end' && !visit.parent" class="result" :title="t.result" :values="visit.values" />
  <div v-else class="step-visit">
    <EventFold
      v-if="hasLine"
      :label="visit.kind ? stageLabel(visit) : nameOf(stages, visit.stage)"
      :subject="visit.kind || plain ? about?.replace(/`|^- /gm, '') : ''"
      v-bind="badgeOf(visit, conversation)"
    >
      <p v-if="about"><ServerText :text="about" /></p>
      <ValueList v-bind="given" />
      <VisitErrors :visit earlier />
      <ValueList
        v-if="JSON.stringify(visit.finished?.output) !== SILENCE"
        :title="t.output"
        :values="visit.finished?.output"
      />
      <ValueList :title="t.vars" :values="visit.finished?.vars" />
      <EventChanges v-if="visit.changed" :event="visit.changed" />
      <p v-if="visit.effect" class="muted key">
        {{ t.key }}: <code>{{ visit.effect.key }}</code>
      </p>
    </EventFold>
    <PastEffects
      v-if="visit.effect?.step === 'effect_reused' && visit.effect.earlier"
      class="errors"
      :effects="[visit.effect.earlier]"
    />
    <WorkflowEvent v-for="event in told" :key="event.seq" :event :conversation />
    <VisitErrors class="errors" :visit />
  </div>
</template>

<style scoped>
p {
  margin: 0;
}
.key {
  font-size: 0.75rem;
}
.result {
  margin: 0.4rem 0;
}
.errors {
  margin-left: 1.4rem;
}
</style>

<script setup lang="ts">
import { computed, ref, useId } from "vue";
import type { Event } from "../api/types";
import type { Conversation } from "../chat/conversation";
import { isCallShown, resultsOf } from "../chat/entries";
import MarkdownText from "../chat/MarkdownText.vue";
import ToolCall from "../chat/ToolCall.vue";
import UserMessage from "../chat/UserMessage.vue";
import { WorkerActions } from "../revisions/lazy";
import { t as status } from "../status/messages";
import MoreButton from "../ui/MoreButton.vue";
import EventFold from "../workflow/EventFold.vue";
import { nameOf } from "../workflow/steps";
import ValueList from "../workflow/ValueList.vue";
import WorkflowEvent from "../workflow/WorkflowEvent.vue";
import { badgeOf } from "./badge";
import { t } from "./messages";
import RouterDecision from "./RouterDecision.vue";
import VisitErrors from "./VisitErrors.vue";
import { agentOf, type Visit } from "./visits";

const props = defineProps<{ visit: Visit; conversation: Conversation }>();
const id = useId();
const shown = ref(6);
/** The agent's name and the stage's. Branches that share an agent are told apart by their stages. */
const names = computed(() => {
  const { stage, name, parent } = props.visit;
  const own = agentOf(props.visit);
  if (!own || own === stage || own === name) return [name];
  return parent?.children.some((it) => it.stage !== stage && agentOf(it) === own) ? [name, own] : [own, name];
});
const standing = computed(() => badgeOf(props.visit, props.conversation));
const results = computed(() => resultsOf(props.visit.events));
const callsOf = (event: Event) =>
  event.type === "reply" ? event.data.calls.filter((call) => isCallShown(call, results.value.get(call.key))) : [];
const isReport = (event: Event) => event.type === "workflow_review_progress" && event.data.step === "reported";

/** The report that passed is the result. A router's is its decision. */
const record = computed(() => {
  const { events, state, routed } = props.visit;
  const accepted = state === "done" || routed ? events.findLast(isReport) : undefined;
  return events.filter((event) =>
    event.type === "reply"
      ? event.data.text.trim() || callsOf(event).length
      : event.type !== "tool_result" && event !== accepted,
  );
});
// Calls run in order, so only the first without a result can be running.
const running = computed(
  () => standing.value.busy && record.value.flatMap(callsOf).find((call) => !results.value.has(call.key))?.key,
);
const draft = computed(() => props.visit.state === "running" && props.conversation.drafts[props.visit.thread ?? ""]);
const result = computed(() => (props.visit.state === "done" ? props.visit.finished : undefined));
const namesIn = (values = {}) => Object.keys(values).join(", ");
</script>

<template>
  <div class="worker card" role="group" :aria-labelledby="id">
    <div class="head">
      <strong :id class="clipped">{{ names[0] }}</strong>
      <span class="clipped muted stage">{{ names[1] }}</span>
      <span v-if="standing.badge || !standing.busy" class="badge" :class="standing.tone">{{
        standing.badge ?? status.states[visit.state]
      }}</span>
      <span v-if="standing.busy" class="spinner" role="img" :aria-label="status.states.running" />
    </div>
    <EventFold
      v-if="namesIn(visit.values)"
      :label="t.given"
      :subject="
        Object.values(visit.values)
          .filter((it) => typeof it !== 'object')
          .join(', ')
          .slice(0, 200) || namesIn(visit.values)
      "
    >
      <ValueList :values="visit.values" />
    </EventFold>
    <MoreButton v-model="shown" :total="record.length" />
    <template v-for="event in record.slice(-shown)" :key="event.seq">
      <template v-if="event.type === 'reply'">
        <MarkdownText v-if="event.data.text.trim()" class="muted said" :text="event.data.text" />
        <ToolCall
          v-for="call in callsOf(event)"
          :key="call.key"
          :call
          :result="results.get(call.key)"
          :idle="call.key !== running"
        />
      </template>
      <UserMessage v-else-if="event.type === 'message'" :text="event.data.text" />
      <WorkflowEvent v-else :event :conversation />
    </template>
    <MarkdownText v-if="draft" class="muted said" aria-busy="true" :text="draft" />
    <RouterDecision
      v-if="visit.routed"
      :decision="visit.routed"
      :route="visit.routed.route && nameOf(conversation.stages, visit.routed.route)"
    />
    <MarkdownText v-else-if="result && !visit.shared" class="answer" :text="result.summary" />
    <EventFold
      v-if="namesIn(result?.output) && !visit.routed?.label"
      :label="t.output"
      :subject="namesIn(result?.output)"
    >
      <ValueList :values="result?.output" />
    </EventFold>
    <VisitErrors :visit earlier />
    <VisitErrors :visit />
    <WorkerActions :visit :conversation :name="names[0]!" />
  </div>
</template>

<style scoped>
.worker {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.1rem;
  margin: 0.25rem 0;
  padding: 0.5rem 0.85rem;
  overflow-wrap: anywhere;
}
.head {
  display: flex;
  align-items: center;
  gap: 0.45rem;
  min-height: 1.75rem;
  font-size: 0.8125rem;
}
.head strong {
  color: var(--accent);
}
.stage {
  flex: 1;
}
.said {
  font-size: 0.875rem;
}
</style>

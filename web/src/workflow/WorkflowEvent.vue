<script setup lang="ts">
import { computed } from "vue";
import type { Event } from "../api/types";
import { RunOutcome } from "../changes/lazy";
import type { Conversation } from "../chat/conversation";
import { t as engine } from "../engine/messages";
import { FinishedOutput } from "../renderers/lazy";
import SettledRequest from "../requests/SettledRequest.vue";
import { RevisionStart } from "../revisions/lazy";
import { t as status } from "../status/messages";
import { whyStopped } from "../status/wording";
import { TestsEvent } from "../testing/lazy";
import AppIcon from "../ui/AppIcon.vue";
import ServerText from "../ui/ServerText.vue";
import AuditEvent from "./AuditEvent.vue";
import EventFold from "./EventFold.vue";
import { enteredAs } from "./lookup";
import { t } from "./messages";
import ReportText from "./ReportText.vue";
import { nameOf } from "./steps";
import ValueList from "./ValueList.vue";

const props = defineProps<{ event: Event; conversation: Conversation }>();

const stage = computed(() => {
  const { event, conversation } = props;
  const id = ("stage" in event.data && event.data.stage) || "";
  return enteredAs(conversation.events, event) ?? nameOf(conversation.stages, id);
});

const line = computed((): { text: string; tone?: "ok" | "warn" | "error" } | null => {
  const { type, data } = props.event;
  if (type === "workflow_completed") return { text: t.completed, tone: "ok" };
  if (type === "workflow_stopped") {
    const why = whyStopped(data.status, data.reason) || status.states[data.status === "failed" ? "failed" : "stopped"];
    return { text: [why, data.detail].filter(Boolean).join(" · "), tone: data.status === "failed" ? "error" : "warn" };
  }
  if (type !== "workflow_progress" && type !== "workflow_review_progress") return null;
  switch (data.step) {
    case "started":
      if (data.cause !== "start") return null;
      return { text: (data.started_by === "agent" ? t.agentStarted : t.started)(data.workflow) };
    case "resumed":
    case "reminded":
      return { text: t[data.step] };
    case "finished":
      return data.outcome === "overridden"
        ? { text: t.overridden(stage.value, data.by ?? ""), tone: "warn" }
        : { text: t.finished(stage.value), tone: "ok" };
    case "signed_off":
      return { text: t.signedOff(data.by), tone: "ok" };
    case "files_differed":
      return data.voids.length ? { text: t.filesDiffered(data.files, data.count, data.voids), tone: "warn" } : null;
    case "change_answered":
      return data.approved ? { text: t.changeSigned(data.by, data.files), tone: "ok" } : null;
    case "tests_answered":
      return data.approved ? { text: t.waived(data.by), tone: "warn" } : null;
    case "refused":
      // A check, the tests, a reviewer and a person each have an event of their own that says why.
      return data.by === "protect" ? { text: data.feedback, tone: "warn" } : null;
    default:
      return null;
  }
});

/** A run's card stands where it ends, unless it went on later, by itself or as a revision. */
const ended = computed(() => {
  const { event, conversation } = props;
  const runId = event.run_id;
  if (!runId || (event.type !== "workflow_completed" && event.type !== "workflow_stopped")) return null;
  const wentOn = conversation.events.some(
    ({ seq, run_id, type, data }) =>
      seq > event.seq &&
      type === "workflow_progress" &&
      (data.step === "started" ? data.parent === runId : data.step === "resumed" && run_id === runId),
  );
  return wentOn ? null : { runId, done: event.type === "workflow_completed" };
});

const checkBadge = (code: number | null) =>
  code === 0 ? { badge: t.passed, tone: "ok" } : { badge: code === null ? t.timedOut : t.exit(code), tone: "warn" };
</script>

<template>
  <p v-if="line" class="line" :class="line.tone">
    <AppIcon v-if="line.tone === 'ok'" name="check" /><span><ServerText :text="line.text" /></span>
  </p>
  <SettledRequest v-else-if="event.type === 'request'" :event :conversation />
  <h2 v-else-if="event.type === 'workflow_progress' && event.data.step === 'entered'" class="stage">
    {{ event.data.name }}
  </h2>
  <RevisionStart
    v-else-if="event.type === 'workflow_progress' && event.data.step === 'started' && event.data.cause === 'feedback'"
    :start="event.data"
    :stages="conversation.stages"
  />
  <TestsEvent
    v-else-if="'step' in event.data && (event.data.step === 'tests_found' || event.data.step === 'tested')"
    :data="event.data"
    :conversation
  />
  <EventFold
    v-else-if="event.type === 'workflow_progress' && event.data.step === 'started'"
    :label="t.revision(event.data.revision)"
    :subject="t.amended(event.data.amended_by ?? '')"
  >
    <code>{{ event.data.parent_hash }} → {{ event.data.hash }}</code>
    <ValueList :title="engine.vars" :values="event.data.vars" />
  </EventFold>
  <template v-else-if="event.type === 'workflow_review_progress'">
    <EventFold v-if="event.data.step === 'reported'" :label="t.report" :subject="event.data.summary">
      <ReportText :text="event.data.summary" />
      <pre v-if="Object.keys(event.data.output ?? {}).length" class="code" tabindex="0">{{
        JSON.stringify(event.data.output, null, 2)
      }}</pre>
    </EventFold>
    <EventFold
      v-else-if="event.data.step === 'checked'"
      :label="event.data.origin ? t.checkAgain(nameOf(conversation.stages, event.data.origin.stage)) : t.check"
      :subject="event.data.command"
      mono
      v-bind="checkBadge(event.data.exit_code)"
    >
      <pre class="code" tabindex="0">{{ event.data.command }}</pre>
      <pre v-if="event.data.output" class="code" tabindex="0">{{ event.data.output }}</pre>
      <span v-else class="muted">{{ t.noOutput }}</span>
    </EventFold>
    <AuditEvent
      v-else-if="event.data.step === 'reviewing' || event.data.step === 'reviewed'"
      :event
      :conversation
      :stage
    />
  </template>
  <RunOutcome v-if="ended" v-bind="ended" :conversation />
  <FinishedOutput
    v-if="event.type === 'workflow_progress' && event.data.step === 'finished'"
    :run="event.run_id"
    :finished="event.data"
  />
</template>

<style scoped>
.line {
  display: flex;
  align-items: center;
  gap: 0.45rem;
  min-height: 1.75rem;
  margin: 0;
  color: var(--muted);
  font-size: 0.8125rem;
  white-space: pre-wrap;
  overflow-wrap: anywhere;
}
.line.ok {
  color: var(--ok);
}
.line.warn {
  color: var(--warn);
}
.line.error {
  color: var(--danger);
}
.stage {
  display: flex;
  align-items: center;
  gap: 0.75rem;
  margin: 0.75rem 0 0.25rem;
  color: var(--accent);
  font-size: 0.8125rem;
  overflow-wrap: anywhere;
}
.stage::after {
  content: "";
  flex: 1;
  border-top: 1px solid var(--border);
}
</style>

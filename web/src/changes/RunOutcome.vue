<script setup lang="ts">
/** The card that a run ends on: what it changed, its own files, and what can be done next. */
import { computed, ref, useTemplateRef } from "vue";
import type { Conversation } from "../chat/conversation";
import { isContainer } from "../engine/visits";
import { insight } from "../insight/api";
import { artifactsOf, atRun } from "../reports/api";
import RunFiles from "../reports/RunFiles.vue";
import EarlierRevisions from "../revisions/EarlierRevisions.vue";
import FeedbackButton from "../revisions/FeedbackButton.vue";
import { TestResult } from "../testing/lazy";
import AppIcon from "../ui/AppIcon.vue";
import { useAttempt } from "../ui/attempt";
import { useFetched } from "../ui/fetched";
import FetchProblem from "../ui/FetchProblem.vue";
import ServerText from "../ui/ServerText.vue";
import { revealed } from "../workflow/revealed";
import { nameOf } from "../workflow/steps";
import { changesOf } from "./api";
import FetchState from "../ui/FetchState.vue";
import { keepFocus } from "./focus";
import { useFollowed } from "./following";
import LineCounts from "./LineCounts.vue";
import { isUndoneByHand } from "./logged";
import { t } from "./messages";
import NameList from "./NameList.vue";
import { screensOf } from "./screens";

const MOST_NAMED = 6;

/** A run that is not `done` has a card only if it left something behind. */
const props = defineProps<{ runId: string; done: boolean; conversation: Conversation }>();
const screens = screensOf(props.conversation);
/** The snapshot is of the latest run. An earlier run's files are fetched, and it takes no feedback. */
const latest = computed(() =>
  props.conversation.snapshot?.run_id === props.runId ? props.conversation.snapshot : null,
);
const earlier = useFetched(
  async () => (latest.value ? null : artifactsOf(props.runId)),
  () => !latest.value,
);
const artifacts = computed(() => latest.value?.artifacts ?? earlier.value ?? []);
const fetched = useFollowed(
  props.conversation,
  () => changesOf({ at: atRun(props.runId) }, { patches: "false" }),
  () => props.runId,
  props.runId,
);
const files = computed(() => fetched.value?.files ?? []);
const undone = computed(() => fetched.value?.can_redo && isUndoneByHand(props.conversation.events));
keepFocus(() => fetched.value, useTemplateRef("card"));
const hasChanges = computed(() => files.value.length > 0 || Boolean(fetched.value?.uncovered.length));

/** The last visit of each stage that takes feedback. */
const revisable = computed(() =>
  props.conversation.stages.flatMap(({ id, name, kind, takes_feedback }) => {
    const last = latest.value?.history.findLast((visit) => visit.stage === id && !visit.workflow);
    return last && takes_feedback && !isContainer(kind) ? [{ stage: id, name, visit: last.visit }] : [];
  }),
);
const choosing = ref(false);

const signing = useAttempt();
const signed = useTemplateRef("signed");
/** A link alone could not say why a receipt can't be signed. */
const downloadSigned = () => signing.run(() => insight.signedReceipt(props.runId).then(() => signed.value?.click()));
</script>

<template>
  <div
    v-if="done || hasChanges || artifacts.length || undone"
    ref="card"
    class="card outcome"
    tabindex="-1"
    role="group"
    :aria-label="t.outcome"
  >
    <FetchState :of="fetched" />
    <template v-if="fetched.value">
      <p class="row">
        <strong v-if="files.length">{{ t.changed(files.length) }}</strong>
        <span v-else class="muted">{{ undone ? t.wasUndone : t.noneRecorded }}</span>
        <LineCounts :files />
      </p>
      <ul v-if="files.length">
        <li v-for="file in files.slice(0, MOST_NAMED)" :key="`${file.status} ${file.path}`" class="row">
          <code class="clipped">{{ revealed(file.path) }}</code>
          <span v-if="file.status !== 'changed'" class="badge">{{ t.statuses[file.status] }}</span>
          <LineCounts :files="[file]" />
        </li>
        <li v-if="files.length > MOST_NAMED" class="muted">{{ t.andMore(files.length - MOST_NAMED) }}</li>
      </ul>
      <p v-for="note in fetched.value.notes" :key="note" class="note warn"><ServerText :text="note" /></p>
      <NameList :title="t.uncovered" :names="fetched.value.uncovered" />
    </template>
    <TestResult
      v-if="done && !undone && latest?.tests?.result"
      :result="latest.tests.result"
      :stage="nameOf(conversation.stages, latest.tests.stage ?? '')"
    />
    <RunFiles v-if="artifacts.length" :run-id :files="artifacts" />
    <FetchProblem :of="earlier" />
    <div class="row next">
      <button v-if="hasChanges" class="button small" @click="screens.panel = { runId }">
        <AppIcon name="changes" />{{ t.see }}
      </button>
      <button
        v-if="fetched.value?.can_undo"
        class="button small"
        aria-haspopup="dialog"
        @click="screens.undo = { runId }"
      >
        <AppIcon name="undo" />{{ t.undo }}
      </button>
      <button v-if="undone" class="button small" aria-haspopup="dialog" @click="screens.undo = { runId, redo: true }">
        {{ t.redo }}
      </button>
      <button v-if="revisable.length" class="button small" :aria-expanded="choosing" @click="choosing = !choosing">
        {{ t.revise }}
      </button>
      <a class="button small" :href="insight.receiptUrl(runId)" download><AppIcon name="down" />{{ t.receipt }}</a>
      <button v-if="done" class="button small" :aria-busy="signing.pending" @click="downloadSigned">
        <AppIcon name="down" />{{ t.signedReceipt }}
      </button>
      <a ref="signed" :href="`${insight.receiptUrl(runId)}/signed`" download hidden />
    </div>
    <p v-if="signing.problem" class="note error" role="alert"><ServerText :text="signing.problem" /></p>
    <ul v-if="choosing">
      <li v-for="step in revisable" :key="step.stage" class="row">
        <span class="clipped">{{ step.name }}</span>
        <FeedbackButton v-bind="step" :run-id :conversation="conversation.id" />
      </li>
    </ul>
  </div>
  <EarlierRevisions v-if="!latest" :run-id />
</template>

<style scoped>
.outcome {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.5rem;
  margin: 0.25rem 0 0.5rem;
  padding: 0.75rem 1rem;
  font-size: 0.8125rem;
}
.row {
  display: flex;
  align-items: center;
  gap: 0.5rem;
}
.next {
  flex-wrap: wrap;
}
p,
ul {
  margin: 0;
}
ul {
  padding: 0;
  list-style: none;
}
p > strong {
  font-size: 0.875rem;
}
</style>

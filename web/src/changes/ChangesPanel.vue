<script setup lang="ts">
import { computed, useTemplateRef, watch } from "vue";
import type { Conversation } from "../chat/conversation";
import AppIcon from "../ui/AppIcon.vue";
import FetchProblem from "../ui/FetchProblem.vue";
import SidePane from "../ui/SidePane.vue";
import { nameOf } from "../workflow/steps";
import { changesOf, isEmpty, patchUrl, pathOf } from "./api";
import ChangeSet from "./ChangeSet.vue";
import { keepFocus } from "./focus";
import { useFollowed } from "./following";
import { isUndoneByHand } from "./logged";
import { t } from "./messages";
import { type Scope, screensOf } from "./screens";

const props = defineProps<{ conversation: Conversation }>();
const scope = defineModel<Scope>({ required: true });
defineEmits<{ close: [] }>();
const screens = screensOf(props.conversation);
const keyOf = ({ runId, stage }: Scope) => `${runId ?? ""} ${stage ?? ""}`;
const source = computed(() => ({ at: pathOf(props.conversation.id!, scope.value.runId), stage: scope.value.stage }));

const fetched = useFollowed(
  props.conversation,
  async () => ({ scope: scope.value, changes: await changesOf(source.value) }),
  () => keyOf(scope.value),
);
const changes = computed(() =>
  fetched.value && keyOf(fetched.value.scope) === keyOf(scope.value) ? fetched.value.changes : null,
);
const undone = computed(() => changes.value?.can_redo && isUndoneByHand(props.conversation.events));
keepFocus(() => changes.value, useTemplateRef("body"));
// It goes on to a revision or a restart of the run that it shows.
watch(
  () => props.conversation.snapshot?.run_id,
  (now, before) => now && before && before === scope.value.runId && (scope.value = { runId: now }),
);

const choices = computed(() => {
  const { snapshot, stages } = props.conversation;
  const { runId, stage } = scope.value;
  const latest = snapshot?.run_id;
  const known = runId && fetched.value?.scope.runId === runId ? fetched.value.changes.stages : [];
  const ofRun = (id: string) => [
    { scope: { runId: id }, label: id === latest ? t.thisRun(snapshot?.workflow ?? "") : t.earlierRun(id) },
    ...[...new Set(id === runId ? [...known, ...(stage ? [stage] : [])] : [])].map((it) => ({
      scope: { runId: id, stage: it },
      label: t.stage(id === latest ? nameOf(stages, it) : it),
    })),
  ];
  const runs = [...new Set([runId, latest])].flatMap((id) => (id ? ofRun(id) : []));
  return [...runs, { scope: { runId: null }, label: t.wholeConversation }];
});
const chosen = computed({
  get: () => keyOf(scope.value),
  set: (key) => (scope.value = choices.value.find((it) => keyOf(it.scope) === key)!.scope),
});
const undoLabel = computed(() => (scope.value.stage ? t.undoFromHere : scope.value.runId ? t.undoRun : t.undoLast));
</script>

<template>
  <SidePane class="changes-panel" :title="t.title" :closer="t.close" @close="$emit('close')">
    <template #header>
      <select v-if="choices.length > 1" v-model="chosen" class="field" :aria-label="t.scope">
        <option v-for="choice in choices" :key="keyOf(choice.scope)" :value="keyOf(choice.scope)">
          {{ choice.label }}
        </option>
      </select>
    </template>
    <div v-if="changes && (changes.can_undo || changes.can_redo || changes.files.length)" class="actions">
      <button v-if="changes.can_undo" class="button small" aria-haspopup="dialog" @click="screens.undo = scope">
        <AppIcon name="undo" />{{ undoLabel }}
      </button>
      <button
        v-if="changes.can_redo"
        class="button small"
        aria-haspopup="dialog"
        @click="screens.undo = { runId: scope.runId, redo: true }"
      >
        <AppIcon name="undo" class="mirrored" />{{ t.redo }}
      </button>
      <a v-if="changes.files.length" class="button quiet small patch" :href="patchUrl(source)" download
        ><AppIcon name="down" />{{ t.download }}</a
      >
    </div>
    <div :key="chosen" ref="body" class="body" data-scrolls tabindex="0" role="group" :aria-label="t.files">
      <FetchProblem :of="fetched" />
      <ChangeSet v-if="changes && !isEmpty(changes)" :changes :source :first="100" :room="800" />
      <div v-else-if="changes" class="centered" role="status">
        <h3>{{ undone ? t.allUndone : t.nothing }}</h3>
        <p class="muted">{{ undone ? t.allUndoneHint : t.nothingHint }}</p>
      </div>
      <div v-else-if="!fetched.problem" class="centered" role="status">
        <span class="spinner" />
        <p class="muted">{{ t.loading }}</p>
      </div>
    </div>
  </SidePane>
</template>

<style scoped>
aside.changes-panel {
  flex: 1.25;
}
select.field {
  width: auto;
  min-width: 0;
  min-height: 1.9rem;
  padding-block: 0;
  font-size: 0.8125rem;
  text-overflow: ellipsis;
}
.actions {
  display: flex;
  flex-wrap: wrap;
  gap: 0.4rem;
  padding: 0.5rem 0.75rem;
  border-bottom: 1px solid var(--border);
}
.patch {
  margin-left: auto;
}
.mirrored {
  scale: -1 1;
}
.body {
  position: relative;
  display: flex;
  flex: 1;
  flex-direction: column;
  padding: 0 0.75rem 1rem;
  overflow-y: auto;
  outline-offset: -2px;
}
.body > * {
  margin-top: 0.6rem;
}
.centered {
  flex: 1;
}
</style>

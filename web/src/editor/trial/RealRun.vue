<script setup lang="ts">
import { computed, onUnmounted, toRef, watch } from "vue";
import { Conversation } from "../../chat/conversation";
import { type RunPath, usePath } from "../../live/path";
import StatusBadge from "../../live/StatusBadge.vue";
import VisitList from "../../live/VisitList.vue";
import RequestCards from "../../requests/RequestCards.vue";
import { linkTo } from "../../shell/address";
import { useAttempt } from "../../ui/attempt";
import ServerText from "../../ui/ServerText.vue";
import { vSteady } from "../../ui/steady";
import { steer } from "../../workflow/steering";
import type { Editing } from "../editing";
import { t } from "./messages";
import type { Trial } from "./trial";

const props = defineProps<{ editing: Editing; trial: Trial; real: NonNullable<Trial["real"]> }>();
const emit = defineEmits<{ path: [path: RunPath | null] }>();
const conversation = Conversation.open(props.real.conversation);
const taken = usePath(conversation);
const attempt = useAttempt();
const selected = toRef(props.editing, "selected");
const status = computed(() => conversation.snapshot?.status);
const live = computed(() => !conversation.failure && (status.value === "running" || status.value === "waiting"));
const problem = computed(
  () => conversation.failure?.message ?? (attempt.problem || conversation.trouble || taken.problem),
);
const press = (verb: "deactivate" | "resume") => attempt.run(() => steer(verb, conversation.snapshot!));

watch(
  () => taken.path,
  (path) => emit("path", path),
);
onUnmounted(() => conversation.close());
</script>

<template>
  <div class="stack">
    <div class="buttons" role="status">
      <h3>{{ t.run }}</h3>
      <StatusBadge v-if="status && status !== 'none'" :status />
      <span v-else-if="!problem" class="muted">{{ t.loading }}</span>
      <span v-if="live && status === 'running' && conversation.busy && conversation.online" class="spinner" />
    </div>
    <div class="buttons">
      <button v-if="live" v-steady class="button small danger" @click="press('deactivate')">{{ t.stop }}</button>
      <button v-else class="button small" @click="trial.leave()">{{ t.edit }}</button>
      <button v-if="status === 'stopped' || status === 'failed'" v-steady class="button small" @click="press('resume')">
        {{ t.resume }}
      </button>
      <a class="button small" :href="linkTo(real.conversation)">{{ t.chat }}</a>
    </div>
    <p v-if="!conversation.online" class="note warn" role="alert">{{ t.offline }}</p>
    <p v-else-if="problem" class="note error" role="alert"><ServerText :text="problem" /></p>
    <p v-if="conversation.snapshot?.detail" class="note" :class="status === 'failed' ? 'error' : 'warn'">
      <ServerText :text="conversation.snapshot.detail" />
    </p>
    <p v-if="trial.contents !== real.contents" class="note">{{ t.edited }}</p>
    <RequestCards
      :conversation-id="real.conversation"
      :requests="conversation.snapshot?.requests ?? []"
      :active="conversation.snapshot?.active"
    />
    <VisitList v-if="taken.path" v-model:selected="selected" :path="taken.path" :run-id="taken.runId" />
  </div>
</template>

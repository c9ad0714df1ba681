<script setup lang="ts">
import { computed, nextTick, ref, useId, useTemplateRef, watch } from "vue";
import type { Snapshot, StageOutline } from "../api/types";
import { RestartFiles } from "../changes/lazy";
import { thenFocusComposer } from "../composer/focus";
import { t as requests } from "../requests/messages";
import { useAttempt } from "../ui/attempt";
import ServerText from "../ui/ServerText.vue";
import { vSteady } from "../ui/steady";
import { t } from "./messages";
import { steer, type Verb } from "./steering";
import { nameOf } from "./steps";

type Drastic = "restart" | "pass";

/** Why a control was refused stays in view even when none is `offered`, as the run has then often moved on. */
const props = defineProps<{ offered: boolean; run: Snapshot; stages: StageOutline[] }>();
const id = useId();
const root = useTemplateRef("root");
const confirming = ref<Drastic | null>(null);
const route = ref<string>();
const attempt = useAttempt();
const routes = computed(() => [...new Set(props.stages.find((stage) => stage.id === props.run.stage?.id)?.next)]);
const live = computed(() => props.run.status === "running" || props.run.status === "waiting");
const resumable = computed(() => {
  const { status, busy, undone } = props.run;
  return undone.length > 0 || status === "stopped" || status === "failed" || (status === "running" && !busy);
});

const shownFor = computed(() => `${props.run.run_id} ${props.run.stage?.visit}`);
// A confirmation is about one visit, so it is dropped when the run moves on.
watch([shownFor, () => props.offered], () => ([confirming.value, route.value] = [null, undefined]));

async function confirm(verb: Drastic | null): Promise<void> {
  const target = verb ? "input, [name=cancel]" : `[name=${confirming.value}]`;
  confirming.value = verb;
  await nextTick();
  root.value?.querySelector<HTMLElement>(target)?.focus();
}

const send = (verb: Verb) =>
  attempt.run(async () => {
    await thenFocusComposer(steer(verb, props.run, verb === "pass" ? route.value : undefined));
    confirming.value = null;
  });
</script>

<template>
  <div v-if="offered || attempt.problem" ref="root" class="controls">
    <form v-if="confirming" :aria-labelledby="id" @submit.prevent="send(confirming)" @keydown.esc="confirm(null)">
      <p :id>{{ confirming === "pass" ? t.passWarning(run.stage?.name ?? "") : t.restartWarning }}</p>
      <RestartFiles v-if="confirming === 'restart' && run.run_id" :run-id="run.run_id" />
      <div v-if="confirming === 'pass' && routes.length > 1" class="row" role="radiogroup" :aria-label="t.route">
        <span class="muted">{{ t.route }}</span>
        <label v-for="to in routes" :key="to">
          <input v-model="route" type="radio" name="route" :value="to" required /> {{ nameOf(stages, to) }}
        </label>
      </div>
      <div class="row">
        <button v-steady class="button small primary" :disabled="attempt.pending">{{ t.confirm[confirming] }}</button>
        <button class="button small" type="button" name="cancel" @click="confirm(null)">{{ t.cancel }}</button>
      </div>
    </form>
    <div v-else-if="offered" class="row">
      <button
        v-if="resumable"
        :key="shownFor"
        v-steady
        class="button small primary"
        :disabled="attempt.pending"
        @click="send('resume')"
      >
        {{ t.resume }}
      </button>
      <button
        v-if="live || run.next_message"
        v-steady
        class="button small"
        :disabled="attempt.pending"
        @click="send('deactivate')"
      >
        {{ t.stop }}
      </button>
      <button class="button small" name="restart" @click="confirm('restart')">{{ t.restart }}</button>
      <button
        v-if="run.stage && !run.requests.some((it) => it.approvers)"
        class="button small"
        name="pass"
        @click="confirm('pass')"
      >
        {{ t.pass }}
      </button>
    </div>
    <div v-if="attempt.problem" class="note error">
      <span role="alert"><ServerText :text="attempt.problem" /></span>
      <button class="button small" @click="attempt.problem = ''">{{ requests.dismiss }}</button>
    </div>
  </div>
</template>

<style scoped>
.controls,
form {
  display: grid;
  gap: 0.5rem;
  overflow-wrap: anywhere;
}
.controls {
  margin-bottom: 0.65rem;
}
.row {
  display: flex;
  flex-wrap: wrap;
  align-items: center;
  gap: 0.5rem;
}
.note {
  display: grid;
  grid-template-columns: minmax(0, 1fr) auto;
  align-items: center;
  gap: 0.75rem;
}
label {
  display: flex;
  align-items: center;
  gap: 0.25rem;
  min-height: 1.75rem;
}
p {
  margin: 0;
}
</style>

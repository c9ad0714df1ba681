<script setup lang="ts">
import { ref, toRef } from "vue";
import { fieldsRead } from "../../canvas/edits";
import StatusBadge from "../../live/StatusBadge.vue";
import VisitList from "../../live/VisitList.vue";
import { useAttempt } from "../../ui/attempt";
import MoreButton from "../../ui/MoreButton.vue";
import ServerText from "../../ui/ServerText.vue";
import type { Editing } from "../editing";
import { t } from "./messages";
import StandIn from "./StandIn.vue";
import { type DryAnswer, keyOf, type Trial } from "./trial";

const props = defineProps<{ editing: Editing; trial: Trial; dry: NonNullable<Trial["dry"]> }>();
const { kept } = props.trial;
const attempt = useAttempt();
const selected = toRef(props.editing, "selected");
const shown = ref(5);
/** After a step back, the form holds what was answered. */
const undone = ref<DryAnswer>();
const inputOf = (id: string) => props.dry.path.visits.find((visit) => visit.id === id);

const keep = (count: number) =>
  attempt.run(async () => {
    undone.value = props.dry.answers[count];
    await props.trial.play(props.dry.answers.slice(0, count));
  });

/** One at a time, since each is played after all those before it. `refused` may throw the error on. */
const answer = (given: DryAnswer, refused: (error: unknown) => void) =>
  attempt.run(async () => {
    undone.value = undefined;
    await props.trial.play([...props.dry.answers, given]).catch(refused);
  });
</script>

<template>
  <div class="stack" :aria-busy="attempt.pending">
    <div class="buttons" role="status">
      <h3>{{ t.dryRun }}</h3>
      <StatusBadge :status="dry.needs.length ? 'waiting' : dry.path.status" />
      <span class="sr-only">{{ dry.needs[0]?.name }}</span>
      <span v-if="attempt.pending" class="spinner" />
    </div>
    <div class="buttons">
      <button class="button small" :disabled="!dry.answers.length" @click="keep(dry.answers.length - 1)">
        {{ t.back }}
      </button>
      <button class="button small" @click="keep(0)">{{ t.again }}</button>
      <button class="button small" :disabled="attempt.pending" @click="trial.leave()">{{ t.edit }}</button>
    </div>
    <p v-if="attempt.problem" class="note error" role="alert"><ServerText :text="attempt.problem" /></p>
    <p v-if="dry.dropped" class="note warn" role="alert">{{ t.dropped(dry.dropped) }}</p>
    <p v-if="dry.path.detail" class="note" :class="dry.path.status === 'failed' ? 'error' : 'warn'">
      <ServerText :text="dry.path.detail" />
    </p>
    <StandIn
      v-for="need in dry.needs.slice(0, shown)"
      :key="keyOf(need)"
      v-model:unsent="kept.unsent[keyOf(need)]"
      :need
      :read="need.prints && !inputOf(need.visit)?.workflow ? fieldsRead(editing.data, need.stage) : []"
      :visit="inputOf(need.visit)"
      :earlier="undone?.visit === need.visit && undone.stage === need.stage ? undone : undefined"
      @answer="answer"
    />
    <MoreButton v-model="shown" :total="dry.needs.length" />
    <VisitList v-model:selected="selected" :path="dry.path" :draft="editing" />
  </div>
</template>

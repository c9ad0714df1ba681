<script setup lang="ts">
import { computed, useTemplateRef } from "vue";
import { api, newKey } from "../api/client";
import type { Values } from "../api/types";
import type { Conversation } from "../chat/conversation";
import { thenFocusComposer } from "../composer/focus";
import { useAttempt } from "../ui/attempt";
import { useFetched } from "../ui/fetched";
import FetchProblem from "../ui/FetchProblem.vue";
import ServerText from "../ui/ServerText.vue";
import { vSteady } from "../ui/steady";
import { plans } from "./calls";
import CandidateCard from "./CandidateCard.vue";
import { t } from "./messages";
import { useTopInView } from "./viewing";

const TONES = { planning: "", ready: "warn", refused: "error", confirmed: "ok", cancelled: "" };

const props = defineProps<{ id: string; conversation: Conversation }>();
// Any plan's event counts, since a later plan may take this one's place.
const news = computed(() => props.conversation.events.findLast((event) => "plan_id" in event.data));
const fetched = useFetched(
  () => plans.read(props.id),
  () => [news.value?.seq, props.conversation.busy, props.conversation.online].join(),
);
const plan = computed(() => fetched.value);
const isLatest = computed(
  () => props.conversation.events.findLast((it) => it.type === "plan_started")?.data.plan_id === props.id,
);
const shown = computed(() => {
  const { candidates = [], confirmed, recommended } = plan.value ?? {};
  if (confirmed) return candidates.filter(({ id }) => id === confirmed);
  return candidates.toSorted((one, other) => Number(other.id === recommended) - Number(one.id === recommended));
});
useTopInView(useTemplateRef("entry"), () => plan.value?.status === "ready");
const attempt = useAttempt();
const againKey = newKey();

async function confirm(candidate: string, inputs: Values) {
  await thenFocusComposer(plans.confirm(props.id, candidate, inputs).finally(fetched.refresh));
}

const act = (call: (id: string) => Promise<unknown>) =>
  attempt.run(() => thenFocusComposer(props.conversation.deliver(call)));

function again() {
  const { earlier, task } = plan.value!;
  return act((id) => api.send(id, { text: `${earlier ? "/replan" : "/plan"} ${task}` }, againKey));
}
</script>

<template>
  <section ref="entry" class="plan entry" :aria-label="t.plan">
    <FetchProblem :of="fetched" />
    <template v-if="plan">
      <header>
        <h2>{{ t.plan }}</h2>
        <span class="badge" :class="TONES[plan.status]">{{ t.statuses[plan.status] }}</span>
        <span v-if="plan.status === 'ready'" class="muted">{{ t.nothingRuns }}</span>
        <button v-else-if="plan.status === 'planning'" v-steady class="button small" @click="act(api.stop)">
          {{ t.stop }}
        </button>
        <button v-else-if="!plan.confirmed && isLatest" v-steady class="button small" @click="again">
          {{ t.again }}
        </button>
      </header>
      <template v-if="plan.earlier">
        <dl class="requests">
          <div>
            <dt class="muted">{{ t.earlier }}</dt>
            <dd dir="auto">{{ plan.earlier.task }}</dd>
          </div>
          <div>
            <dt class="muted">{{ t.now }}</dt>
            <dd dir="auto">{{ plan.task }}</dd>
          </div>
        </dl>
        <p class="muted small">{{ t.stopped(plan.earlier.workflow) }}</p>
      </template>
      <p v-if="plan.detail" class="note" :class="{ error: plan.status === 'refused' }">
        <ServerText :text="plan.detail" />
      </p>
      <div v-if="plan.status === 'ready'" class="candidates">
        <CandidateCard v-for="candidate in shown" :key="candidate.id" :plan :candidate :confirm />
      </div>
      <template v-else>
        <details v-for="candidate in shown" :key="candidate.id">
          <summary>{{ candidate.title }}</summary>
          <CandidateCard :plan :candidate />
        </details>
      </template>
    </template>
    <p v-if="attempt.problem" class="note error" role="alert"><ServerText :text="attempt.problem" /></p>
  </section>
</template>

<style scoped>
.plan {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.5rem;
  margin: 0.6rem 0;
  overflow-wrap: anywhere;
}
header {
  display: flex;
  flex-wrap: wrap;
  align-items: center;
  gap: 0.5rem;
}
header,
dt,
.small {
  font-size: 0.8125rem;
}
h2 {
  font-size: 1rem;
}
h2,
p,
dl,
dd {
  margin: 0;
}
dd {
  white-space: pre-wrap;
}
.requests,
.candidates {
  display: grid;
  grid-template-columns: repeat(auto-fit, minmax(min(14rem, 100%), 1fr));
  gap: 0.6rem;
}
.requests > div {
  padding: 0.5rem 0.85rem;
  border-radius: 8px;
  background: var(--surface);
}
details[open] summary {
  margin-bottom: 0.4rem;
}
</style>

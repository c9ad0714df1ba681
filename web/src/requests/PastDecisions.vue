<script setup lang="ts">
import { ref, useId } from "vue";
import type { Schemas } from "../api/types";
import { timeOf } from "../i18n";
import { linkTo } from "../shell/address";
import { useFetched } from "../ui/fetched";
import FetchProblem from "../ui/FetchProblem.vue";
import ValueList from "../workflow/ValueList.vue";
import { pastDecisions } from "./calls";
import { t } from "./messages";
import RequestSubject from "./RequestSubject.vue";
import { subjectOf, verdictOf } from "./verdict";

const PAGE = 20;

/** It is fetched anew whenever `news` is another value. */
const props = defineProps<{ news: unknown }>();
const id = useId();
const offset = ref(0);
const page = useFetched(
  () => pastDecisions(offset.value, PAGE),
  () => [offset.value, props.news],
);

/** Nothing, if the user's own answer ended it. */
function endOf({ state, settled_by, answer }: Schemas["PastDecision"]): string {
  if (state === "open" || state === "withdrawn") return t.ends[state];
  return settled_by === answer.by ? "" : t.ends[state](settled_by ?? "");
}
</script>

<template>
  <section v-if="page.value?.decisions.length || offset || page.problem" :aria-labelledby="id">
    <h2 :id>{{ t.decided }}</h2>
    <FetchProblem :of="page" />
    <details v-for="it in page.value?.decisions" :key="it.request.id">
      <summary>
        <span class="badge" :class="verdictOf(it.request, it.answer).tone">{{
          verdictOf(it.request, it.answer).badge
        }}</span>
        <span>{{ subjectOf(it.request, it.answer) }}</span>
        <span class="about muted">{{
          [timeOf(it.answered_at), it.workflow, t.startedBy(it.started_by), endOf(it)].filter(Boolean).join(" · ")
        }}</span>
      </summary>
      <div class="body">
        <RequestSubject :request="it.request" :purpose="it.request.kind" />
        <ValueList :title="it.request.kind === 'form' ? t.filledIn : t.changed" :values="it.answer.fields" whole />
        <p v-if="it.answer.text" class="note">{{ it.answer.text }}</p>
        <a v-if="it.conversation_id" :href="linkTo(it.conversation_id)">{{ t.openConversation }}</a>
      </div>
    </details>
    <div v-if="offset || page.value?.more" class="pages">
      <button class="button small" :disabled="!offset" @click="offset -= PAGE">{{ t.newer }}</button>
      <button class="button small" :disabled="!page.value?.more" @click="offset += PAGE">{{ t.older }}</button>
    </div>
  </section>
</template>

<style scoped>
h2 {
  margin: 2rem 0 0.5rem;
  font-size: 1rem;
}
details {
  border-top: 1px solid var(--border);
  font-size: 0.875rem;
  overflow-wrap: anywhere;
}
summary {
  display: grid;
  grid-template-columns: minmax(0, 1fr) auto;
  align-items: baseline;
  gap: 0 0.5rem;
  padding: 0.5rem;
}
summary:hover {
  background: var(--surface);
}
.badge {
  grid-area: 1 / 2;
}
.about {
  grid-column: span 2;
  font-size: 0.8125rem;
}
.body {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.5rem;
  padding: 0.25rem 0.5rem 0.85rem;
}
.pages {
  display: flex;
  gap: 0.5rem;
  margin-top: 0.5rem;
}
</style>

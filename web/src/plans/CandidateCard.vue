<script setup lang="ts">
import { computed, nextTick, ref, useId, useTemplateRef } from "vue";
import { ApiError } from "../api/client";
import type { Values } from "../api/types";
import { linkToCandidate, linkToWorkflow } from "../shell/address";
import { useAttempt } from "../ui/attempt";
import ServerText from "../ui/ServerText.vue";
import { vSteady } from "../ui/steady";
import { useTypedInputs } from "../ui/typedInputs";
import InputField from "../workflow/InputField.vue";
import type { Candidate, Plan } from "./calls";
import CandidateFacts from "./CandidateFacts.vue";
import { t } from "./messages";
import SaveDialog from "./SaveDialog.vue";

/** Without `confirm` it is a record, which can only be saved. */
const props = defineProps<{
  plan: Plan;
  candidate: Candidate;
  confirm?: (candidate: string, inputs: Values) => Promise<void>;
}>();
const id = useId();
const card = useTemplateRef("card");
const typed = useTypedInputs(`plan.${props.plan.plan_id}/${props.candidate.id}`, () => props.candidate.missing_inputs);
const problems = ref(new Map<string, string>());
const attempt = useAttempt();
const saving = ref(false);
const savedAs = ref("");
const recommended = computed(() => props.candidate.id === props.plan.recommended);
const isMissing = (name: string) => Object.hasOwn(props.candidate.missing_inputs, name);

async function run() {
  problems.value = new Map();
  try {
    // An edit on the canvas may have taken away an input that was filled in.
    const inputs = Object.fromEntries([...typed].filter(([name, text]) => text !== "" && isMissing(name)));
    await props.confirm?.(props.candidate.id, inputs);
    typed.clear();
  } catch (error) {
    const wrong = Object.entries((error instanceof ApiError && error.fields) || {});
    if (!wrong.length || !wrong.every(([name]) => isMissing(name))) throw error;
    problems.value = new Map(wrong);
    await nextTick();
    card.value?.querySelector<HTMLElement>("[aria-invalid=true]")?.focus();
  }
}
</script>

<template>
  <article ref="card" class="card" :class="{ recommended: recommended && confirm }" :aria-labelledby="id">
    <header>
      <h3 :id dir="auto">{{ candidate.title }}</h3>
      <span v-if="recommended" class="badge ok">{{ t.recommended }}</span>
      <span v-if="candidate.edited" class="badge">{{ t.edited }}</span>
    </header>
    <p dir="auto">{{ candidate.reason }}</p>
    <CandidateFacts :candidate />
    <form @submit.prevent="attempt.run(run)">
      <fieldset v-if="confirm && Object.keys(candidate.missing_inputs).length">
        <legend class="muted">{{ t.missing }}</legend>
        <InputField
          v-for="(spec, name) in candidate.missing_inputs"
          :key="name"
          :name="String(name)"
          :spec
          :error="problems.get(String(name))"
          :lines="spec.type === 'string' || spec.type === 'object'"
          :model-value="typed.get(String(name))"
          @update:model-value="typed.set(String(name), $event)"
        />
      </fieldset>
      <p v-if="attempt.problem" class="note error" role="alert"><ServerText :text="attempt.problem" /></p>
      <p v-if="!candidate.ok" class="note warn">{{ t.broken }}</p>
      <a v-if="savedAs" :href="linkToWorkflow(savedAs)">{{ t.saved(savedAs) }}</a>
      <div class="others">
        <a v-if="confirm" class="button small" :href="linkToCandidate(plan.plan_id, candidate.id)">{{ t.edit }}</a>
        <button class="button small" type="button" @click="saving = true">{{ t.save }}</button>
      </div>
      <button
        v-if="confirm"
        v-steady
        class="button"
        :class="{ primary: recommended }"
        :disabled="!candidate.ok"
        :aria-busy="attempt.pending"
      >
        <span v-if="attempt.pending" class="spinner" />{{ t.run }}
      </button>
    </form>
    <SaveDialog v-if="saving" :plan :candidate @saved="savedAs = $event" @close="saving = false" />
  </article>
</template>

<style scoped>
article {
  display: flex;
  flex-direction: column;
  gap: 0.5rem;
  padding: 0.75rem;
  font-size: 0.8125rem;
  line-height: 1.45;
}
.recommended {
  border-color: var(--accent);
}
header,
.others {
  display: flex;
  flex-wrap: wrap;
  align-items: center;
  gap: 0.35rem;
}
h3 {
  margin: 0;
  font-size: 0.9375rem;
}
p {
  margin: 0;
}
form,
fieldset {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.5rem;
  min-width: 0;
  margin: auto 0 0;
  padding: 0;
  border: 0;
}
legend {
  padding: 0;
  font-weight: 600;
}
form:has(> button) .others > * {
  flex: auto;
}
</style>

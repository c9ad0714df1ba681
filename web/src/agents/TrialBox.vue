<script setup lang="ts">
import { computed, onUnmounted, shallowRef } from "vue";
import type { Schemas } from "../api/types";
import FieldFrame from "../forms/FieldFrame.vue";
import type { Field } from "../forms/fields";
import FormField from "../forms/FormField.vue";
import { valuesOf } from "../forms/values";
import { useAttempt } from "../ui/attempt";
import ServerText from "../ui/ServerText.vue";
import { agentsApi, type AgentText } from "./api";
import { t } from "./messages";
import TrialResult from "./TrialResult.vue";

const OUTPUT: Field = {
  model: "Trial",
  key: "output",
  required: false,
  shape: { widget: "map", item: { widget: "object", model: "FieldSpec" } },
};

const props = defineProps<{ text: AgentText }>();
const emit = defineEmits<{ refused: [] }>();
const template = computed(() => props.text.agent?.template ?? "business");
const task = defineModel<string>("task", { required: true });
const output = defineModel<unknown>("output");
const trial = shallowRef<Schemas["AgentTrial"] | null>(null);
const attempt = useAttempt();
let stopper: AbortController | undefined;
const stop = () => stopper?.abort();
onUnmounted(stop);

const start = () =>
  attempt.run(async () => {
    const { signal } = (stopper = new AbortController());
    const body = {
      ...props.text,
      task: task.value,
      output: template.value === "extractor" ? valuesOf(output.value) : {},
    };
    trial.value = null;
    try {
      trial.value = await agentsApi.try(body, signal);
    } catch (error) {
      if (signal.aborted) return;
      emit("refused");
      throw error;
    }
  });
</script>

<template>
  <form class="card" :aria-label="t.tryIt" @submit.prevent="start">
    <h3>{{ t.tryIt }}</h3>
    <FieldFrame
      v-slot="{ control }"
      :path="[]"
      :label="t.message"
      :hint="template === 'business' ? t.withTools : t.asItStands"
    >
      <textarea v-bind="control" v-model="task" class="field" rows="4" required />
    </FieldFrame>
    <FormField
      v-if="template === 'extractor'"
      :field="OUTPUT"
      :path="['trial']"
      :value="output"
      @update="output = $event"
    />
    <div class="buttons">
      <button class="button">{{ t.run }}</button>
      <template v-if="attempt.pending">
        <button type="button" class="button" @click="stop">{{ t.stop }}</button>
        <span class="spinner" role="img" :aria-label="t.working" />
      </template>
    </div>
    <p v-if="attempt.problem" class="note error" role="alert"><ServerText :text="attempt.problem" /></p>
    <div role="status"><TrialResult v-if="trial" :trial /></div>
  </form>
</template>

<style scoped>
.card {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.6rem;
}
h3 {
  margin: 0;
  font-size: 1rem;
}
textarea {
  resize: vertical;
}
.buttons {
  display: flex;
  align-items: center;
  gap: 0.5rem;
}
</style>

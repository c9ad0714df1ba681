<script setup lang="ts">
import { computed, nextTick, reactive, ref, useId, useTemplateRef, watch } from "vue";
import { t as live } from "../../live/messages";
import type { PathVisit } from "../../live/path";
import InputField from "../../workflow/InputField.vue";
import ValueList from "../../workflow/ValueList.vue";
import { t } from "./messages";
import { type DryAnswer, type DryNeed, fieldProblems, filled, printed, type Unsent } from "./trial";

type Action = DryNeed["actions"][number];

/** `read`: for a stage that declares no output, the fields that later stages read. */
const props = defineProps<{ need: DryNeed; read: string[]; visit?: PathVisit; earlier?: DryAnswer }>();
const emit = defineEmits<{ answer: [answer: DryAnswer, refused: (error: unknown) => void] }>();
const unsent = defineModel<Unsent>("unsent");
const typed = props.earlier ? undefined : unsent.value;
const id = useId();
const form = useTemplateRef("form");
const values = reactive(new Map(typed?.output ?? (Object.entries(props.earlier?.output ?? {}) as [string, string][])));
/** Plain text is read as `text`, and needs no field. */
const guessed = computed(() => (props.read.some((name) => name !== "text") ? props.read : []));
const prints = computed(() => props.need.prints && !guessed.value.length);
const fields = computed(() => ({
  ...props.need.fields,
  ...Object.fromEntries(guessed.value.map((name) => [name, { required: true, description: t.readLater }])),
}));
const earlierText = () => (guessed.value.length && props.earlier?.action === "pass" ? "" : (props.earlier?.text ?? ""));
const text = ref(typed?.text ?? earlierText());
const route = ref((typed ?? props.earlier)?.route ?? props.need.routes[0]?.to);
const problems = ref(new Map<string, string>());
const isTimer = computed(() => props.need.actions.includes("elapse"));
const input = computed(() => ({ ...(props.visit?.item && { item: props.visit.item.value }), ...props.visit?.input }));
const setback = computed(() => {
  const { refusals = [], errors = 0 } = props.visit ?? {};
  const last = refusals.at(-1);
  return last ? `${live.refusedBy[last.by]} · ${last.feedback}` : errors ? live.errors(errors) : "";
});

// The reason for sending it back must not become the summary of the next try.
watch([() => props.visit?.refusals.length, () => props.visit?.errors], () => (text.value = earlierText()));
watch([text, route, values], () => (unsent.value = { text: text.value, route: route.value, output: [...values] }), {
  immediate: true,
});

function send(action: Action): void {
  const { visit, stage } = props.need;
  const output = filled(values, fields.value);
  const said = guessed.value.length && action === "pass" ? printed(output) : text.value;
  const answer = { visit, stage, action, text: said, route: route.value, output };
  problems.value = new Map();
  emit("answer", answer, (error) => {
    problems.value = fieldProblems(error, fields.value);
    void nextTick(() => form.value?.querySelector<HTMLElement>("[aria-invalid=true]")?.focus());
  });
}
</script>

<template>
  <form ref="form" class="card stack" :aria-labelledby="id" @submit.prevent="send(isTimer ? 'elapse' : 'pass')">
    <h3 :id>{{ isTimer ? t.timer(need.name) : t.standIn(need.name) }}</h3>
    <template v-if="!isTimer">
      <ValueList :values="input" :title="live.input" />
      <p v-if="setback" class="note warn" role="status">{{ setback }}</p>
      <InputField
        v-for="(spec, name) in fields"
        :key="name"
        :name="String(name)"
        :spec
        :error="problems.get(String(name))"
        :model-value="values.get(String(name))"
        @update:model-value="values.set(String(name), $event)"
      />
      <InputField
        v-model="text"
        :name="prints ? t.prints : t.text"
        :spec="{ description: prints ? t.printsHint : null }"
        :lines="prints"
      />
      <fieldset v-if="need.routes.length">
        <legend>
          <strong>{{ t.route }}</strong>
        </legend>
        <label v-for="({ to, when }, index) in need.routes" :key="index">
          <input v-model="route" type="radio" :name="id" :value="to" />
          <span
            >{{ to }} <span v-if="when" class="muted">· {{ when }}</span></span
          >
        </label>
      </fieldset>
    </template>
    <div class="buttons">
      <button
        v-for="(action, index) in need.actions"
        :key="action"
        class="button small"
        :class="{ primary: action === 'pass' }"
        :type="index ? 'button' : 'submit'"
        @click="index && send(action)"
      >
        {{ t.actions[action] }}
      </button>
    </div>
  </form>
</template>

<style scoped>
.card {
  padding: 0.75rem;
}
fieldset,
legend {
  min-width: 0;
  margin: 0;
  padding: 0;
  border: 0;
}
label {
  display: flex;
  align-items: baseline;
  gap: 0.35rem;
  min-height: 1.75rem;
}
</style>

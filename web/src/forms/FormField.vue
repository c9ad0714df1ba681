<script setup lang="ts">
import { computed, useId } from "vue";
import ChoiceInput from "./ChoiceInput.vue";
import ExpressionInput from "./ExpressionInput.vue";
import FieldFrame from "./FieldFrame.vue";
import type { Field } from "./fields";
import { type Option, useForm } from "./form";
import { optionLabel, wordsFor } from "./labels";
import ListInput from "./ListInput.vue";
import MapInput from "./MapInput.vue";
import { t } from "./messages";
import { asJson, asNumber, asText } from "./notation";
import ObjectFields from "./ObjectFields.vue";
import TextInput from "./TextInput.vue";
import type { Path } from "./values";

/** `named`: it is a row of a list or a map, which has this name and no words of its own. Emptied, it gives undefined. */
const props = defineProps<{ field: Field; path: Path; value: unknown; named?: string }>();
const emit = defineEmits<{ update: [value: unknown] }>();
const update = (value: unknown) => emit("update", value);
const form = useForm();
const id = useId();
const shape = computed(() => props.field.shape);
const words = computed(() => wordsFor(props.field));
const label = computed(() => props.named ?? words.value.label);
const layout = computed(() => {
  const { widget } = shape.value;
  if (widget === "boolean" || widget === "switch") return "tick";
  return ["list", "map", "object"].includes(widget) ? "group" : undefined;
});

const options = computed((): Option[] | undefined => {
  const worded = (values: string[]) => values.map((value) => ({ value, label: optionLabel(props.field.key, value) }));
  const stages = () => form.stages?.() ?? [];
  const jump = ({ value, label }: Option) => ({ value: `goto:${value}`, label: t.goTo(label) });
  if (shape.value.widget === "choice") return worded(shape.value.options);
  if (shape.value.widget === "agent") return worded(form.agents?.() ?? []);
  if (shape.value.widget === "recovery") return [...worded(["fail", "skip"]), ...stages().map(jump)];
  return shape.value.widget === "stage" ? stages() : undefined;
});

const suggestions = computed(() => form.suggestions?.(props.field.key) ?? []);
const box = computed(() => {
  const { widget } = shape.value;
  const placeholder = props.named ? words.value.example : asText.write(props.field.fallback) || words.value.example;
  if (widget === "number") return { placeholder, notation: asNumber, inputmode: "decimal" };
  if (widget === "prose") return { placeholder, lines: props.named ? 1 : 3 };
  if (widget === "text") return { placeholder, list: suggestions.value.length ? id : undefined };
  return { placeholder, lines: 1, class: "typed", spellcheck: false, notation: widget === "json" ? asJson : asText };
});

function tick(event: Event): void {
  const { checked } = event.target as HTMLInputElement;
  update(checked === props.field.fallback ? undefined : checked);
}

/** The keys come back if it is turned on again while the form is open. */
let putAside: unknown;
function flip(): void {
  if (props.value) putAside = props.value;
  update(props.value ? undefined : (putAside ?? true));
}
</script>

<template>
  <FieldFrame v-slot="{ control }" :path :label :hint="named ? undefined : words.hint" :layout :bare="!!named">
    <ObjectFields
      v-if="shape.widget === 'object'"
      :class="{ nested: !named }"
      :model="shape.model"
      :partial="shape.partial"
      :path
      :value
      @update="update(Object.keys($event).length ? $event : undefined)"
    />
    <ListInput
      v-else-if="shape.widget === 'list'"
      :field
      :item="shape.item"
      :all-if-absent="shape.allIfAbsent"
      :label
      :path
      :value
      @update="update"
    />
    <MapInput v-else-if="shape.widget === 'map'" :field :item="shape.item" :label :path :value @update="update" />
    <input
      v-else-if="shape.widget === 'boolean'"
      v-bind="control"
      type="checkbox"
      :checked="(value ?? field.fallback) === true"
      @change="tick"
    />
    <template v-else-if="shape.widget === 'switch'">
      <input v-bind="control" type="checkbox" :checked="Boolean(value)" @change="flip" />
      <ObjectFields
        v-if="value"
        class="nested switched"
        :model="shape.model"
        :path
        :value
        @update="update(Object.keys($event).length ? $event : true)"
      />
    </template>
    <ChoiceInput
      v-else-if="options"
      v-bind="control"
      :value
      :options
      :fallback="field.fallback"
      :or-number="shape.widget === 'choice' && shape.orNumber"
      @update="update"
    />
    <ExpressionInput
      v-else-if="shape.widget === 'expression'"
      v-bind="control"
      :value
      :placeholder="words.example"
      @update="update"
    />
    <template v-else>
      <TextInput v-bind="{ ...control, ...box }" :value @update="update" />
      <datalist v-if="suggestions.length" :id>
        <option v-for="suggestion in suggestions" :key="suggestion" :value="suggestion" />
      </datalist>
    </template>
  </FieldFrame>
</template>

<style scoped>
.nested {
  padding-inline-start: 0.75rem;
  border-inline-start: 2px solid var(--border);
}
.switched {
  order: 1;
  margin-top: 0.5rem;
}
</style>

<script setup lang="ts">
import { computed, ref, watch } from "vue";
import { withValue } from "../canvas/data";
import AppIcon from "../ui/AppIcon.vue";
import { applies, blank, type Field, fieldsOf, isMinor } from "./fields";
import { useForm } from "./form";
import FormField from "./FormField.vue";
import { t } from "./messages";
import { type Path, valuesOf } from "./values";

/** The form for one model of the schema. Keys that it does not show pass through untouched. */
const props = defineProps<{ model: string; path: Path; value: unknown; omit?: string[]; partial?: boolean }>();
const emit = defineEmits<{ update: [value: Record<string, unknown>] }>();
const form = useForm();
const values = computed(() => valuesOf(props.value));
const open = ref(false);

const all = computed(() =>
  fieldsOf(form.schema, props.model, values.value).filter((it) => !props.omit?.includes(it.key)),
);
const inUse = ({ key }: Field) => values.value[key] != null || form.troubled([...props.path, key]);
// A field that was in use stays on show, or it would vanish under the caret when emptied.
const used = ref(new Set<string>());
watch(
  () => all.value.filter(inUse),
  (fields) => fields.forEach(({ key }) => used.value.add(key)),
  { immediate: true },
);
watch([() => values.value.template, () => values.value.type], () => {
  for (const field of all.value) if (!inUse(field) && !applies(field, values.value)) used.value.delete(field.key);
});

const matters = (field: Field) => applies(field, values.value) && !form.idle?.(props.model).includes(field.key);
const fields = computed(() =>
  all.value
    .filter((field) => props.partial || used.value.has(field.key) || matters(field))
    .map((field) => (props.partial ? { ...field, fallback: undefined } : field)),
);
const isExtra = (field: Field) => props.partial || isMinor(field);
const main = computed(() => fields.value.filter((field) => !isExtra(field)));
const extra = computed(() => fields.value.filter(isExtra));

/** A box that is empty already can't be emptied, so such a key goes with the next edit beside it. */
const isEmptyFault = ({ key, required }: Field) =>
  !required && values.value[key] === "" && form.troubled([...props.path, key]);

function update(field: Field, value: unknown): void {
  const kept = value === undefined && field.required ? blank(form.schema, field.shape) : value;
  const rest = all.value
    .filter(isEmptyFault)
    .reduce((left, { key }) => withValue(left, [key], undefined), values.value);
  emit("update", withValue(rest, [field.key], kept));
}
</script>

<template>
  <div class="fields">
    <template v-for="(part, index) in [main, extra.filter((it) => open || used.has(it.key))]" :key="index">
      <button
        v-if="index && extra.length"
        type="button"
        class="button quiet small"
        :aria-expanded="open"
        @click="open = !open"
      >
        <AppIcon name="chevron" />{{ t.more }}
      </button>
      <FormField
        v-for="field in part"
        :key="field.key"
        :field
        :path="[...path, field.key]"
        :value="values[field.key]"
        @update="update(field, $event)"
      />
    </template>
  </div>
</template>

<style scoped>
.fields {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.9rem;
}
.fields .fields {
  gap: 0.5rem;
}
.button {
  justify-self: start;
  padding-inline-start: 0.1rem;
}
[aria-expanded="true"] svg {
  rotate: 90deg;
}
</style>

<script setup lang="ts">
import { computed, shallowRef, useId, watch } from "vue";
import EntryRows from "./EntryRows.vue";
import { blank, type Field, type Shape } from "./fields";
import { useForm } from "./form";
import FormField from "./FormField.vue";
import { t } from "./messages";
import ProblemNotes from "./ProblemNotes.vue";
import { following, mapOf, newRow, type Row, settled } from "./rows";
import { type Path, same, valuesOf } from "./values";

const props = defineProps<{ field: Field; item: Shape; label: string; path: Path; value: unknown }>();
const emit = defineEmits<{ update: [value: unknown] }>();
const { schema, renamed } = useForm();
const id = useId();
const itemField = computed(() => ({ ...props.field, shape: props.item, fallback: undefined }));
const rows = shallowRef<Row[]>([]);
watch(
  () => props.value,
  (value) => (rows.value = following(rows.value, valuesOf(value))),
  { immediate: true },
);

function update(changed: Row[]): void {
  const before = mapOf(rows.value);
  rows.value = settled(changed);
  const map = mapOf(rows.value);
  if (!same(map, before)) emit("update", Object.keys(map).length ? map : undefined);
}

const change = (index: number, part: Partial<Row>) =>
  update(rows.value.with(index, { ...rows.value[index]!, ...part }));

/** References follow once the name is typed out, or they would join those of any name that it passes through. */
const formerKeys = new Map<number, string | null>();

function type(index: number, event: Event): void {
  const { id, key } = rows.value[index]!;
  if (!formerKeys.has(id)) formerKeys.set(id, key);
  change(index, { typed: (event.target as HTMLInputElement).value });
}

function finish({ id, key }: Row): void {
  const former = formerKeys.get(id);
  formerKeys.delete(id);
  if (former && key && former !== key) renamed?.(props.path, former, key);
}

function refusal({ typed, key, value }: Row): string | undefined {
  if (typed === key || typed.trim() === key) return;
  if (typed.trim()) return t.nameTaken;
  if (key !== null || !same(value, blank(schema, props.item))) return t.nameNeeded;
}
</script>

<template>
  <EntryRows
    :label
    :keys="rows.map((row) => row.id)"
    boxed
    @add="update([...rows, newRow(null, blank(schema, item))])"
    @remove="update(rows.toSpliced($event, 1))"
  >
    <template #default="{ index }">
      <template v-for="row in rows.slice(index, index + 1)" :key="row.id">
        <input
          class="field key"
          autocomplete="off"
          spellcheck="false"
          :value="row.typed"
          :placeholder="t.name"
          :aria-label="t.nameIn(label, index + 1)"
          :aria-invalid="refusal(row) ? true : undefined"
          :aria-describedby="refusal(row) && `${id}-${row.id}`"
          @input="type(index, $event)"
          @change="finish(row)"
        />
        <ProblemNotes
          v-if="refusal(row)"
          :id="`${id}-${row.id}`"
          :problems="[{ level: 'error', message: refusal(row)! }]"
        />
        <FormField
          :field="itemField"
          :named="t.valueIn(label, index + 1)"
          :path="[...path, row.key ?? row.id]"
          :value="row.value"
          @update="change(index, { value: $event === undefined ? blank(schema, item) : $event })"
        />
      </template>
    </template>
  </EntryRows>
</template>

<style scoped>
.key {
  font-weight: 600;
}
.key::placeholder {
  font-weight: 400;
}
</style>

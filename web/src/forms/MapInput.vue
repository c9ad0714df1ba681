<script setup lang="ts">
import { computed, onMounted, shallowRef, useId, watch } from "vue";
import EntryRows from "./EntryRows.vue";
import { blank, type Field, type Shape } from "./fields";
import { useForm } from "./form";
import FormField from "./FormField.vue";
import { t } from "./messages";
import NameInput from "./NameInput.vue";
import ProblemNotes from "./ProblemNotes.vue";
import { following, isLoose, mapOf, newRow, type Row, settled } from "./rows";
import { type Path, same, valuesOf } from "./values";

const props = defineProps<{ field: Field; item: Shape; label: string; path: Path; value: unknown }>();
const emit = defineEmits<{ update: [value: unknown] }>();
const { schema, renamed, looseRows } = useForm();
const id = useId();
const itemField = computed(() => ({ ...props.field, shape: props.item, fallback: undefined }));
const restored = looseRows?.get(JSON.stringify(props.path)) ?? [];
const rows = shallowRef(restored.map(({ key, value, typed }): Row => ({ ...newRow(key, value), typed })));
onMounted(() => restored.length && update(rows.value));
const holdsText = (row: Row) => isLoose(row) && Boolean(row.typed || refusal(row));
watch(rows, (now) => looseRows?.set(JSON.stringify(props.path), now.some(holdsText) ? now : undefined));
watch(
  () => props.value,
  (value) => (rows.value = following(rows.value, valuesOf(value))),
  { immediate: true },
);

function update(changed: Row[]): void {
  const before = mapOf(rows.value);
  const renamings: [string, string][] = [];
  rows.value = settled(changed, (from, to) => renamings.push([from, to]));
  const map = mapOf(rows.value);
  if (!same(map, before)) emit("update", Object.keys(map).length ? map : undefined);
  for (const [from, to] of renamings) renamed?.(props.path, from, to);
}

const change = (id: number, part: Partial<Row>) =>
  update(rows.value.map((row) => (row.id === id ? { ...row, ...part } : row)));

function refusal(row: Row): string | undefined {
  const name = row.typed.trim();
  if (!isLoose(row)) return;
  if (name) return rows.value.some(({ key }) => key === name) ? t.nameTaken : undefined;
  if (!row.unfinished && (row.key !== null || !same(row.value, blank(schema, props.item)))) return t.nameNeeded;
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
        <NameInput
          class="key"
          :model-value="row.typed"
          :refusal="refusal(row)"
          :placeholder="t.name"
          :aria-label="t.nameIn(label, index + 1)"
          :aria-invalid="refusal(row) ? true : undefined"
          :aria-describedby="refusal(row) && `${id}-${row.id}`"
          @update:model-value="change(row.id, { typed: $event, unfinished: true })"
          @finish="change(row.id, { unfinished: false })"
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
          @update="change(row.id, { value: $event === undefined ? blank(schema, item) : $event })"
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

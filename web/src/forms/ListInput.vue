<script setup lang="ts">
import { computed, ref } from "vue";
import EntryRows from "./EntryRows.vue";
import { blank, type Field, type Shape } from "./fields";
import { useForm } from "./form";
import FormField from "./FormField.vue";
import { t } from "./messages";
import type { Path } from "./values";

const props = defineProps<{
  field: Field;
  item: Shape;
  allIfAbsent: boolean;
  label: string;
  path: Path;
  value: unknown;
}>();
const emit = defineEmits<{ update: [value: unknown] }>();
const { schema } = useForm();
const items = computed<unknown[]>(() => (props.value == null ? [] : [props.value].flat()));
const itemField = computed(() => ({ ...props.field, shape: props.item, fallback: undefined }));
// Rows have no identity but their place, so what they hold open is dropped when places change.
const shuffles = ref(0);
const keys = computed(() => items.value.map((_, index) => index + shuffles.value));

function update(changed: unknown[]): void {
  emit("update", changed.length || props.allIfAbsent ? changed : undefined);
}

function shuffle(changed: unknown[]): void {
  shuffles.value += items.value.length;
  update(changed);
}
</script>

<template>
  <label v-if="allIfAbsent">
    <input type="checkbox" :checked="value == null" @change="emit('update', value == null ? [] : undefined)" />
    {{ t.allowAll }}
  </label>
  <p v-if="allIfAbsent && value != null && !items.length" class="note">{{ t.noneAllowed }}</p>
  <EntryRows
    v-if="!allIfAbsent || value != null"
    :label
    :keys
    :boxed="item.widget === 'object'"
    :ordered="item.widget === 'object'"
    @add="update([...items, blank(schema, item)])"
    @remove="shuffle(items.toSpliced($event, 1))"
    @raise="shuffle(items.toSpliced($event - 1, 2, items[$event], items[$event - 1]))"
  >
    <template #default="{ index }">
      <FormField
        :field="itemField"
        :named="`${label} ${index + 1}`"
        :path="[...path, index]"
        :value="items[index]"
        @update="update(items.with(index, $event === undefined ? blank(schema, item) : $event))"
      />
    </template>
  </EntryRows>
</template>

<script setup lang="ts">
import { ref, useTemplateRef } from "vue";
import { t } from "./messages";
import TextInput from "./TextInput.vue";
import VariableList from "./VariableList.vue";

defineOptions({ inheritAttrs: false });
defineProps<{ value: unknown }>();
defineEmits<{ update: [value: unknown] }>();
const input = useTemplateRef("input");
const picking = ref(false);

function close(): HTMLTextAreaElement {
  picking.value = false;
  input.value!.$el.focus();
  return input.value!.$el;
}

function insert(expression: string): void {
  const box = close();
  box.setRangeText(expression, box.selectionStart, box.selectionEnd, "end");
  box.dispatchEvent(new Event("input"));
}

function onEscape(event: KeyboardEvent): void {
  if (!picking.value) return;
  event.stopPropagation();
  close();
}
</script>

<template>
  <div class="expression" @keydown.esc="onEscape">
    <TextInput
      ref="input"
      v-bind="$attrs"
      class="typed"
      :value
      :lines="1"
      spellcheck="false"
      @update="$emit('update', $event)"
    />
    <button
      type="button"
      class="button icon"
      :title="t.insertVariable"
      :aria-label="t.insertVariable"
      :aria-expanded="picking"
      @click="picking = !picking"
    />
    <VariableList v-if="picking" class="list" @pick="insert" />
  </div>
</template>

<style scoped>
.expression {
  display: grid;
  grid-template-columns: minmax(0, 1fr) auto;
  gap: 0.25rem;
}
button::before {
  content: "{x}";
}
.list {
  grid-column: 1 / -1;
}
</style>

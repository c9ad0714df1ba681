<script setup lang="ts">
import { onBeforeUnmount, ref, watch } from "vue";
import FieldFrame from "../../forms/FieldFrame.vue";
import type { Path } from "../../forms/values";
import type { Editing } from "../editing";
import { t } from "./messages";

const props = defineProps<{ editing: Editing; id: string; path: Path }>();
const text = ref(props.id);
const refusal = ref<string | null>(null);
let typed = false;
watch(
  () => props.id,
  (id) => ([text.value, refusal.value] = [id, null]),
);

function onInput(): void {
  typed = true;
  refusal.value = null;
}

/** Not on each key: a half-typed id could be one that a route already names. */
function rename(): void {
  const id = text.value.trim();
  if (typed && id !== props.id) refusal.value = props.editing.rename(props.id, id);
  typed = false;
}

// A click on the canvas can choose another stage without taking the focus.
onBeforeUnmount(rename);
</script>

<template>
  <FieldFrame v-slot="{ control }" :path :label="t.id" :hint="t.idHint" :refusal>
    <input
      v-bind="control"
      v-model="text"
      class="field"
      autocomplete="off"
      spellcheck="false"
      @input="onInput"
      @change="rename"
      @keydown.ctrl.s="rename"
      @keydown.meta.s="rename"
    />
  </FieldFrame>
</template>

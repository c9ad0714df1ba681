<script setup lang="ts">
import { ref, watch } from "vue";
import FieldFrame from "../../forms/FieldFrame.vue";
import NameInput from "../../forms/NameInput.vue";
import type { Path } from "../../forms/values";
import type { Editing } from "../editing";
import { t } from "./messages";

const props = defineProps<{ editing: Editing; id: string; path: Path }>();
const text = ref(props.id);
const refusal = ref<string | null>(null);
/** The id as it will be once the page is drawn again. */
let id = props.id;
watch(
  () => props.id,
  (now) => ([id, text.value, refusal.value] = [now, now, null]),
);

function rename(): void {
  const typed = text.value.trim();
  refusal.value = props.editing.rename(id, typed);
  if (!refusal.value) id = typed;
}
</script>

<template>
  <FieldFrame v-slot="{ control }" :path :label="t.id" :hint="t.idHint" :refusal>
    <NameInput v-bind="control" v-model="text" @input="refusal = null" @finish="rename" />
  </FieldFrame>
</template>

<script setup lang="ts">
import { computed, ref, watch } from "vue";
import type { Option } from "./form";
import { t } from "./messages";
import { asNumber, asText } from "./notation";
import TextInput from "./TextInput.vue";

defineOptions({ inheritAttrs: false });
const props = defineProps<{ value: unknown; options: Option[]; fallback?: unknown; orNumber?: boolean }>();
const emit = defineEmits<{ update: [value: unknown] }>();

const NUMBER = "#";
const offered = (value: unknown) => props.options.some((option) => option.value === value);
const counting = ref(false);
watch(
  () => props.value,
  // A number's box stays while it is emptied to type another.
  (value) => (counting.value = props.orNumber && !offered(value) && (counting.value || value != null)),
  { immediate: true },
);
const chosen = computed(() => (counting.value ? NUMBER : asText.write(props.value ?? props.fallback)));

function choose(event: Event): void {
  const { value } = event.target as HTMLSelectElement;
  counting.value = props.orNumber && value === NUMBER;
  emit("update", counting.value ? 1 : value === "" || value === props.fallback ? undefined : value);
}
</script>

<template>
  <select v-bind="$attrs" class="field" @change="choose">
    <option v-if="!offered(fallback)" value="" :selected="!chosen">{{ t.notSet }}</option>
    <option v-if="chosen && !counting && !offered(chosen)" :value="chosen" selected>{{ chosen }}</option>
    <option v-for="{ value, label } in options" :key="value" :value :selected="value === chosen">{{ label }}</option>
    <option v-if="orNumber" :value="NUMBER" :selected="counting">{{ t.aNumber }}</option>
  </select>
  <TextInput
    v-if="counting"
    :value
    :notation="asNumber"
    inputmode="numeric"
    :aria-label="t.howMany"
    @update="emit('update', $event)"
  />
</template>

<script setup lang="ts">
import { computed, useId } from "vue";
import type { FieldSpec } from "../api/types";
import ServerText from "../ui/ServerText.vue";
import { t } from "./messages";

/** `lines`: Enter adds a line, where it would otherwise send the form. */
const props = defineProps<{
  name: string;
  spec: Partial<FieldSpec>;
  error?: string;
  lines?: boolean;
  changing?: boolean;
}>();
/** Always text: the server converts it, and says what is wrong with it. */
const value = defineModel<string>({ default: "" });
const id = useId();
const asText = (given: unknown) => (typeof given === "string" ? given : JSON.stringify(given));

const options = computed(() => {
  const { secret, type, enum: allowed } = props.spec;
  if (type === "boolean" && !secret)
    return [
      ["true", t.yes],
      ["false", t.no],
    ];
  return allowed?.map((option) => [asText(option), asText(option)]);
});
const usual = computed(() => (props.spec.default == null ? "" : asText(props.spec.default)));
const hint = computed(() =>
  [props.spec.description, t.formats[props.spec.type as keyof typeof t.formats], limits.value]
    .filter(Boolean)
    .join(" · "),
);
const limits = computed(() => {
  const { min, max, max_length, items } = props.spec;
  const most = max ?? max_length;
  const range = [
    min != null && t.atLeast(min),
    most != null && (props.spec.type === "string" ? t.longest : t.atMost)(most),
  ];
  return [...range, items?.enum?.map(asText).join(" | ")].filter(Boolean).join(" · ");
});
const control = computed(() => ({
  id,
  class: "field",
  "aria-required": props.spec.required,
  "aria-invalid": Boolean(props.error),
  "aria-describedby": `${id}-about`,
}));
</script>

<template>
  <div>
    <label :for="id">
      <strong>{{ name }}</strong> <span v-if="!spec.required && !changing" class="muted">({{ t.optional }})</span>
    </label>
    <select v-if="options" v-model="value" v-bind="control">
      <option v-if="!changing" value="">{{ usual && `(${options.find(([option]) => option === usual)?.[1]})` }}</option>
      <option v-for="[option, label] in options" :key="option" :value="option">{{ label }}</option>
    </select>
    <textarea
      v-else-if="lines && !spec.secret"
      v-model="value"
      v-bind="control"
      :rows="Math.min(value.split('\n').length, 12)"
      :placeholder="usual"
    />
    <input
      v-else
      v-model="value"
      v-bind="control"
      :type="spec.secret ? 'password' : 'text'"
      :placeholder="usual"
      autocomplete="off"
    />
    <div :id="`${id}-about`" class="about">
      <div v-if="hint" class="muted">{{ hint }}</div>
      <div v-if="error" class="error"><ServerText :text="error" /></div>
    </div>
  </div>
</template>

<style scoped>
label {
  font-size: 0.875rem;
}
textarea {
  display: block;
  field-sizing: content;
  resize: vertical;
}
.about {
  font-size: 0.8125rem;
}
.error {
  color: var(--danger);
}
[aria-invalid="true"] {
  border-color: var(--danger);
}
</style>

<script setup lang="ts">
import { computed, ref, shallowRef, watchEffect } from "vue";
import { reasonOf } from "../api/client";
import ServerText from "../ui/ServerText.vue";
import { useForm, type Variable } from "./form";
import { optionLabel } from "./labels";
import { t } from "./messages";
import { asText } from "./notation";

const MOST = 50;

defineEmits<{ pick: [expression: string] }>();
const form = useForm();
const variables = shallowRef<Variable[] | null>(null);
const problem = ref("");
const wanted = ref("");
watchEffect(async (onCleanup) => {
  let current = true;
  onCleanup(() => (current = false));
  try {
    const found = (await form.variables?.()) ?? [];
    if (current) [variables.value, problem.value] = [found, ""];
  } catch (error) {
    if (current) problem.value = reasonOf(error);
  }
});
const matching = computed(() =>
  (variables.value ?? []).filter((it) => it.expression.toLowerCase().includes(wanted.value.trim().toLowerCase())),
);
</script>

<template>
  <div class="variables" role="group" :aria-label="t.variables">
    <p v-if="problem" class="note error" role="alert"><ServerText :text="problem" /></p>
    <span v-else-if="!variables" class="spinner" />
    <template v-else>
      <input v-if="variables.length > 8" v-model="wanted" class="field" :placeholder="t.find" :aria-label="t.find" />
      <p v-if="!matching.length" class="muted">{{ t.noVariables }}</p>
      <div class="found">
        <button
          v-for="it in matching.slice(0, MOST)"
          :key="it.expression"
          type="button"
          @click="$emit('pick', it.expression)"
        >
          <code>{{ it.expression }}</code>
          <span class="badge">{{ optionLabel("type", it.type) }}</span>
          <small v-if="it.choices.length" class="muted">{{ it.choices.map(asText.write).join(" · ") }}</small>
        </button>
      </div>
      <p v-if="matching.length > MOST" class="muted">{{ t.moreVariables(matching.length - MOST) }}</p>
    </template>
  </div>
</template>

<style scoped>
.variables {
  display: grid;
  gap: 0.25rem;
  padding: 0.35rem;
  border: 1px solid var(--border);
  border-radius: 8px;
}
p {
  margin: 0;
}
.found {
  max-height: 14rem;
  overflow-y: auto;
}
button {
  display: grid;
  grid-template-columns: minmax(0, 1fr) auto;
  align-items: center;
  gap: 0 0.5rem;
  width: 100%;
  padding: 0.25rem 0.4rem;
  border: 0;
  border-radius: 6px;
  outline-offset: -2px;
  background: none;
  font-size: 0.8125rem;
  text-align: start;
  overflow-wrap: anywhere;
  cursor: pointer;
}
button:hover {
  background: var(--surface);
}
</style>

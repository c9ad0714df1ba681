<script setup lang="ts">
import { computed } from "vue";
import { ApiError } from "../api/client";
import { useFetched } from "../ui/fetched";
import FetchProblem from "../ui/FetchProblem.vue";
import { vSteady } from "../ui/steady";
import ValueList from "../workflow/ValueList.vue";
import { stateOf } from "./calls";
import { t } from "./messages";
import type { Typed } from "./typed";

/** What was typed for a request that has no card. It shows once the server confirms that the request is over. */
const props = defineProps<{ id: string; typed: Typed }>();
defineEmits<{ dismiss: [] }>();

const cause = useFetched(async () => {
  try {
    const { state, settled_by } = await stateOf(props.id);
    return state === "open" ? "" : settled_by ? t.answeredFirst(settled_by) : t.withdrawn;
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return t.withdrawn;
    throw error;
  }
});
const fields = computed(() => Object.fromEntries(props.typed.fields.filter(([, text]) => text)));
</script>

<template>
  <section v-if="cause.value || cause.problem" class="card" :aria-label="t.unsent">
    <FetchProblem :of="cause" />
    <p v-if="cause.value" class="note error" role="alert">{{ t.notTaken }} {{ cause.value }}</p>
    <p class="muted">{{ typed.subject }}</p>
    <ValueList :values="fields" whole />
    <p v-if="typed.text" class="note">{{ typed.text }}</p>
    <button v-steady class="button small" @click="$emit('dismiss')">{{ t.dismiss }}</button>
  </section>
</template>

<style scoped>
.card {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.6rem;
  margin-top: 0.6rem;
  overflow-wrap: anywhere;
}
p {
  margin: 0;
}
button {
  justify-self: start;
}
</style>

<script setup lang="ts">
import { shallowRef } from "vue";
import { useAttempt } from "../ui/attempt";
import ServerText from "../ui/ServerText.vue";
import { t } from "./messages";
import { loadSchema, type WorkflowSchema } from "./schema";

/** Shows its content once the schema is here. */
const schema = shallowRef<WorkflowSchema>();
const attempt = useAttempt();
const load = () => attempt.run(async () => (schema.value = await loadSchema()));
void load();
</script>

<template>
  <slot v-if="schema" :schema />
  <div v-else class="centered">
    <template v-if="attempt.problem">
      <p class="note error" role="alert"><ServerText :text="attempt.problem" /></p>
      <button type="button" class="button" @click="load">{{ t.retry }}</button>
    </template>
    <span v-else class="spinner" />
  </div>
</template>

<script setup lang="ts">
import { computed } from "vue";
import ServerText from "../ui/ServerText.vue";
import { t } from "./messages";
import type { Visit } from "./visits";

/** The error that the visit stands or ended at; with `earlier`, those before it. */
const props = defineProps<{ visit: Visit; earlier?: boolean }>();
const latest = computed(() => (props.visit.state === "done" ? undefined : props.visit.errors.at(-1)));
const before = computed(() => props.visit.errors.filter((error) => error !== latest.value));
</script>

<template>
  <div v-if="earlier ? before.length : latest">
    <template v-if="earlier">
      <p v-for="(error, index) in before" :key="index" class="note">
        <strong>{{ t.errorNumber(index + 1) }}</strong> · <ServerText :text="error.detail" />
      </p>
    </template>
    <p v-else class="note" :class="visit.state === 'failed' ? 'error' : 'warn'">
      <ServerText :text="latest?.detail" />
    </p>
  </div>
</template>

<style scoped>
.note {
  margin: 0.1rem 0 0.4rem;
  font-size: 0.8125rem;
}
</style>

<script setup lang="ts">
import { useAttempt } from "./attempt";
import { t } from "./messages";
import ModalDialog from "./ModalDialog.vue";
import ServerText from "./ServerText.vue";
import { vSteady } from "./steady";

/** It closes once `work` has succeeded. If that throws, it stays open and says why. */
const props = defineProps<{ title: string; verb: string; work: () => unknown; danger?: boolean }>();
const emit = defineEmits<{ close: [] }>();
const attempt = useAttempt();

async function confirm() {
  await props.work();
  emit("close");
}
</script>

<template>
  <ModalDialog :title @close="$emit('close')">
    <form @submit.prevent="attempt.run(confirm)">
      <slot />
      <p v-if="attempt.problem" class="note error" role="alert"><ServerText :text="attempt.problem" /></p>
      <div class="actions">
        <button type="button" class="button" @click="$emit('close')">{{ t.cancel }}</button>
        <button v-steady class="button" :class="danger ? 'danger' : 'primary'">
          <span v-if="attempt.pending" class="spinner" />{{ verb }}
        </button>
      </div>
    </form>
  </ModalDialog>
</template>

<style scoped>
form {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.5rem;
}
:slotted(p) {
  margin: 0;
}
form .actions {
  margin-top: 0.75rem;
}
</style>

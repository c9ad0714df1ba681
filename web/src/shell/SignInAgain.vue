<script setup lang="ts">
import { ref } from "vue";
import ModalDialog from "../ui/ModalDialog.vue";
import ServerText from "../ui/ServerText.vue";
import { t } from "./messages";
import TokenForm from "./TokenForm.vue";

/** It can be put aside, so that someone who has no token any more can still copy their work. */
defineProps<{ refused: boolean; problem: string }>();
defineEmits<{ token: [token: string] }>();
const open = ref(true);
</script>

<template>
  <ModalDialog v-if="open" :title="t.signedOut" @close="open = false">
    <p class="muted">{{ t.workIsKept }}</p>
    <TokenForm :refused @token="$emit('token', $event)">
      <p v-if="problem" class="note warn" role="alert"><ServerText :text="problem" /></p>
    </TokenForm>
    <div class="actions">
      <button class="button quiet" @click="open = false">{{ t.notNow }}</button>
    </div>
  </ModalDialog>
  <p v-else class="note warn aside" role="status">
    {{ t.signedOut }}<button class="button small" @click="open = true">{{ t.signIn }}</button>
  </p>
</template>

<style scoped>
.aside {
  position: fixed;
  z-index: 18;
  top: 0.3rem;
  right: 0.5rem;
  display: flex;
  align-items: center;
  gap: 0.75rem;
}
</style>

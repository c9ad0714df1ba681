<script setup lang="ts">
import { LIBRARY } from "../shell/address";
import { replaceAddress } from "../shell/navigation";
import { useAttempt } from "../ui/attempt";
import ModalDialog from "../ui/ModalDialog.vue";
import ServerText from "../ui/ServerText.vue";
import type { Editing } from "./editing";
import { t } from "./messages";

const props = defineProps<{ editing: Editing }>();
const emit = defineEmits<{ close: [] }>();
const attempt = useAttempt();

async function discard() {
  if (await props.editing.discard()) emit("close");
  else replaceAddress(LIBRARY);
}
</script>

<template>
  <ModalDialog :title="t.discardTitle" @close="$emit('close')">
    <p>{{ editing.saved.published ? t.discardText : t.discardAll }}</p>
    <p v-if="attempt.problem" class="note error" role="alert"><ServerText :text="attempt.problem" /></p>
    <div class="actions">
      <button class="button" @click="$emit('close')">{{ t.cancel }}</button>
      <button class="button danger" :disabled="attempt.pending" @click="attempt.run(discard)">{{ t.discard }}</button>
    </div>
  </ModalDialog>
</template>

<script setup lang="ts">
import { useAttempt } from "../../ui/attempt";
import ModalDialog from "../../ui/ModalDialog.vue";
import ServerText from "../../ui/ServerText.vue";
import DiffView from "../versions/DiffView.vue";
import { t } from "./messages";
import type { Conflict, OpenFiles } from "./open";

const props = defineProps<{ open: OpenFiles; conflict: Conflict }>();
const emit = defineEmits<{ close: [] }>();
const attempt = useAttempt();

function takeTheirs() {
  props.open.take(props.conflict.path, props.conflict.theirs);
  emit("close");
}
</script>

<template>
  <ModalDialog :title="t.conflict(conflict.path)" wide @close="$emit('close')">
    <p class="muted">{{ conflict.theirs ? t.changedElsewhere : t.deletedElsewhere }}</p>
    <DiffView :before="conflict.theirs?.text ?? null" :after="open.files.get(conflict.path)?.text ?? null" />
    <p v-if="attempt.problem" class="note error" role="alert"><ServerText :text="attempt.problem" /></p>
    <div class="actions">
      <button class="button" @click="$emit('close')">{{ t.keepEditing }}</button>
      <button class="button danger" @click="takeTheirs">{{ t.takeTheirs }}</button>
      <button class="button danger" @click="attempt.run(() => open.save(conflict.path, conflict.theirs))">
        {{ t.keepMine }}
      </button>
    </div>
  </ModalDialog>
</template>

<style scoped>
.error {
  margin-top: 0.75rem;
}
</style>

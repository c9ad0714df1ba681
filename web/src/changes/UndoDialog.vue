<script setup lang="ts">
import { computed, ref, useTemplateRef } from "vue";
import { ApiError } from "../api/client";
import type { Conversation } from "../chat/conversation";
import { t as ui } from "../ui/messages";
import { useAttempt } from "../ui/attempt";
import { useFetched } from "../ui/fetched";
import ModalDialog from "../ui/ModalDialog.vue";
import ServerText from "../ui/ServerText.vue";
import { vSteady } from "../ui/steady";
import { nameOf } from "../workflow/steps";
import { pathOf, undo } from "./api";
import FetchState from "../ui/FetchState.vue";
import { t } from "./messages";
import NameList from "./NameList.vue";
import PreviewFiles from "./PreviewFiles.vue";

/** With a `stage`, it goes back to where that began. */
const props = defineProps<{ conversation: Conversation; runId: string | null; stage?: string; redo?: boolean }>();
const emit = defineEmits<{ close: [] }>();
const at = pathOf(props.conversation.id!, props.runId);
const attempt = useAttempt();
const cancel = useTemplateRef("cancel");
const keeping = ref(false);
/** The server's reason why there is nothing to confirm, such as that nothing was changed. Asking again would not help. */
const refusal = ref("");

const fetched = useFetched(async () => {
  const look = (keep: string[]) => undo(at, props.redo, { to: props.stage, keep, dry_run: true });
  try {
    const whole = await look([]);
    // Agreeing to keep files is about those that were shown.
    keeping.value = false;
    if (!whole.files.length && !whole.conflicts.length && !whole.stops_run && !whole.uncovered.length)
      refusal.value = props.redo ? t.nothingToRedo : t.nothingToUndo;
    return { conflicts: whole.conflicts, rest: whole.conflicts.length ? await look(whole.conflicts) : whole };
  } catch (error) {
    if (error instanceof ApiError && [400, 404, 409].includes(error.status)) refusal.value = error.message;
    throw error;
  }
});
const title = computed(() => {
  if (props.redo) return t.redoTitle;
  return props.stage ? t.undoToTitle(nameOf(props.conversation.stages, props.stage)) : t.undoTitle;
});
const blocked = computed(
  () => !fetched.value || fetched.pending || (fetched.value.conflicts.length > 0 && !keeping.value),
);

async function confirm() {
  if (blocked.value) return;
  const { conflicts, rest } = fetched.value!;
  try {
    await undo(at, props.redo, { to: props.stage, keep: conflicts, token: rest.token });
  } catch (error) {
    // The files have changed since the preview, so the user is shown the new one.
    if (!(error instanceof ApiError && error.status === 409)) throw error;
    const before = JSON.stringify([conflicts, rest.token]);
    await fetched.refresh();
    // The button that had the focus was disabled meanwhile.
    cancel.value?.focus();
    throw before === JSON.stringify([fetched.value?.conflicts, fetched.value?.rest.token]) ? error : new Error(t.stale);
  }
  emit("close");
}
</script>

<template>
  <ModalDialog :title class="undo-dialog" wide @close="$emit('close')">
    <form @submit.prevent="attempt.run(confirm)">
      <p v-if="refusal" class="note" role="alert"><ServerText :text="refusal" /></p>
      <div v-else class="preview" data-scrolls>
        <FetchState :of="fetched" />
        <PreviewFiles v-if="fetched.value" :preview="fetched.value.rest" :redo>
          <p v-if="fetched.value.rest.stops_run" class="note warn">{{ t.stopsRun }}</p>
          <NameList class="note error" :title="t.conflicts" :names="fetched.value.conflicts">
            <label><input v-model="keeping" type="checkbox" /> {{ redo ? t.keepAndRedo : t.keepAndUndo }}</label>
          </NameList>
        </PreviewFiles>
      </div>
      <p v-if="fetched.value && !refusal && !redo" class="muted">{{ t.yoursStay }}</p>
      <p v-if="attempt.problem && !refusal" class="note error" role="alert"><ServerText :text="attempt.problem" /></p>
      <div class="actions">
        <button ref="cancel" type="button" class="button" autofocus @click="$emit('close')">
          {{ refusal ? t.done : ui.cancel }}
        </button>
        <button v-if="!refusal" v-steady class="button primary" :disabled="blocked">
          <span v-if="attempt.pending" class="spinner" />{{ redo ? t.redo : t.undo }}
        </button>
      </div>
    </form>
  </ModalDialog>
</template>

<style scoped>
dialog.undo-dialog {
  width: 40rem;
  font-size: 0.875rem;
}
form {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.6rem;
}
form .actions {
  margin-top: 0.25rem;
}
.preview {
  max-height: 55dvh;
  overflow-y: auto;
}
p {
  margin: 0;
}
label {
  display: flex;
  align-items: baseline;
  gap: 0.4rem;
  margin-top: 0.25rem;
  color: var(--text);
  white-space: normal;
}
</style>

<script setup lang="ts">
import { computed, ref, shallowRef, useTemplateRef, watch } from "vue";
import { ApiError } from "../api/client";
import { PreviewFiles } from "../changes/lazy";
import { useAttempt } from "../ui/attempt";
import ModalDialog from "../ui/ModalDialog.vue";
import ServerText from "../ui/ServerText.vue";
import { giveFeedback, type Redo } from "./api";
import { t } from "./messages";
import PastEffects from "./PastEffects.vue";
import StepNames from "./StepNames.vue";

/** `sent` is no event, since the revision that it makes may have removed this dialog by then. */
const props = defineProps<{ runId: string; visit: string; name: string; quotes: boolean; sent: () => void }>();
const emit = defineEmits<{ close: [] }>();
const attempt = useAttempt();
const text = defineModel<string>("text", { required: true });
const passage = defineModel<string>("passage", { required: true });
const preview = shallowRef<Redo | null>(null);
const repeat = ref(false);
const queued = ref(false);
// The form had the focus until this button took its place.
watch(useTemplateRef("close"), (button) => button?.focus());
const effects = computed(() => [...new Set(preview.value?.redo.flatMap((it) => (it.repeats_effect ? [it.name] : [])))]);
// Consent is to the effects that were shown.
watch(preview, () => (repeat.value = false));

// Whether the run takes feedback does not depend on the words, so it is asked before any are typed.
const refusal = ref("");
giveFeedback(props.runId, { visit: props.visit, text: "…", dry_run: true }).catch((error) => {
  if (error instanceof ApiError && [400, 403, 409].includes(error.status)) refusal.value = error.message;
});

async function submit() {
  const feedback = { visit: props.visit, text: text.value, passage: passage.value.trim() || undefined };
  const look = async () => (preview.value = await giveFeedback(props.runId, { ...feedback, dry_run: true }));
  if (!preview.value) return look();
  try {
    queued.value = !(await giveFeedback(props.runId, { ...feedback, repeat_effects: repeat.value })).run_id;
  } catch (error) {
    // The run has done more since the preview.
    if (error instanceof ApiError && error.code === "repeats_effect") await look();
    throw error;
  }
  props.sent();
  if (!queued.value) emit("close");
}
</script>

<template>
  <ModalDialog :title="t.feedbackOn(name)" class="feedback-dialog" @close="$emit('close')">
    <template v-if="queued || refusal">
      <p v-if="queued" class="note" role="status">{{ t.queued }}</p>
      <template v-else>
        <p class="note warn" role="alert"><ServerText :text="refusal" /></p>
        <p v-if="text" class="note typed">{{ text }}</p>
      </template>
      <div class="actions">
        <button ref="close" class="button" @click="$emit('close')">{{ t.close }}</button>
      </div>
    </template>
    <form v-else @submit.prevent="attempt.run(submit)">
      <label v-if="quotes">{{ t.passage }} <textarea v-model="passage" class="field" rows="2" /></label>
      <label>{{ t.change }} <textarea v-model="text" class="field" rows="3" required autofocus /></label>
      <div aria-live="polite">
        <div v-if="preview" class="preview">
          <StepNames :title="t.redo" :steps="preview.redo" effects />
          <StepNames :title="t.reuse" :steps="preview.reuse" />
        </div>
        <PastEffects v-if="preview?.standing.length" :effects="preview.standing" before-feedback />
        <PreviewFiles v-if="preview?.files" class="files" :preview="preview.files" />
      </div>
      <label v-if="effects.length" class="note warn">
        <input v-model="repeat" type="checkbox" required /> {{ t.repeat(effects.join(", ")) }}
      </label>
      <p v-if="preview" class="muted">{{ t.staysReadable }}</p>
      <p v-if="attempt.problem" class="note error" role="alert"><ServerText :text="attempt.problem" /></p>
      <div class="actions">
        <button type="button" class="button" @click="$emit('close')">{{ t.cancel }}</button>
        <button class="button primary">
          <span v-if="attempt.pending" class="spinner" />{{ preview ? t.make : t.preview }}
        </button>
      </div>
    </form>
  </ModalDialog>
</template>

<style scoped>
dialog.feedback-dialog {
  width: 32rem;
  font-size: 0.875rem;
}
form {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.5rem;
}
form .actions {
  margin-top: 0.25rem;
}
textarea {
  resize: vertical;
}
p {
  margin: 0;
}
.typed,
.files,
.past-effects {
  margin-top: 0.5rem;
}
.preview {
  display: grid;
  grid-template-columns: repeat(2, minmax(0, 1fr));
  gap: 1rem;
}
</style>

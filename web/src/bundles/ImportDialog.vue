<script lang="ts">
/** The file is too large for a draft, so it is kept only while the page lasts. */
const chosen = shallowRef<{ data: string; preview: Schemas["BundlePreview"] } | null>(null);
watch(session, () => (chosen.value = null));
</script>

<script setup lang="ts">
import { computed, shallowRef, watch } from "vue";
import { ask, session } from "../api/client";
import type { Schemas } from "../api/types";
import { encode } from "../composer/files";
import { useAttempt } from "../ui/attempt";
import { useDraft } from "../ui/drafts";
import ModalDialog from "../ui/ModalDialog.vue";
import ServerText from "../ui/ServerText.vue";
import BundlePreview from "./BundlePreview.vue";
import { t } from "./messages";

const MAX_BYTES = 30 * 1024 * 1024;

const emit = defineEmits<{ close: []; imported: [name: string] }>();
const attempt = useAttempt();
const typed = useDraft("import", { bundle: "", name: "" });
const name = computed({
  get: () =>
    (typed.value.bundle === chosen.value?.preview.name ? typed.value.name : chosen.value?.preview.free_name) ?? "",
  set: (name) => (typed.value = { bundle: chosen.value!.preview.name, name }),
});

const send = (body: Schemas["Import"]) => ask<Schemas["BundlePreview"]>("POST", "/workflow/import", { body });

function choose(event: Event): void {
  const file = (event.target as HTMLInputElement).files?.[0];
  if (!file) return;
  attempt.run(async () => {
    chosen.value = null;
    if (file.size > MAX_BYTES) throw new Error(t.tooLarge);
    const { data } = await encode(file);
    chosen.value = { data, preview: await send({ data, preview: true }) };
  });
}

function confirm(): void {
  const data = chosen.value?.data;
  if (!data) return;
  attempt.run(async () => {
    const imported = await send({ data, name: name.value.trim() });
    forget();
    emit("imported", imported.name);
  });
}

function forget(): void {
  chosen.value = null;
  typed.drop();
}
</script>

<template>
  <ModalDialog class="import" :title="t.title" @close="emit('close')">
    <form @submit.prevent="confirm">
      <label>
        <span>{{ t.choose }}</span>
        <input
          class="field"
          type="file"
          accept=".zip"
          @click="attempt.pending && $event.preventDefault()"
          @change="choose"
        />
      </label>
      <template v-if="chosen">
        <BundlePreview :preview="chosen.preview" />
        <p v-if="chosen.preview.taken" class="note warn">{{ t.taken(chosen.preview.name) }}</p>
        <label>
          <span>{{ t.name }}</span>
          <input v-model="name" class="field" required maxlength="64" autocomplete="off" spellcheck="false" />
        </label>
      </template>
      <p v-else-if="attempt.pending" class="muted" role="status"><span class="spinner" /> {{ t.reading }}</p>
      <p v-else-if="!attempt.problem" class="muted">{{ t.promise }}</p>
      <p v-if="attempt.problem" class="note error" role="alert"><ServerText :text="attempt.problem" /></p>
      <div class="actions">
        <button type="button" class="button" @click="(forget(), emit('close'))">{{ t.cancel }}</button>
        <button class="button primary" :disabled="!chosen || attempt.pending">{{ t.confirm }}</button>
      </div>
    </form>
  </ModalDialog>
</template>

<style scoped>
dialog.import {
  width: 40rem;
}
form,
label {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.75rem;
}
label {
  gap: 0.25rem;
  font-size: 0.875rem;
}
label span {
  font-weight: 500;
}
p {
  margin: 0;
  font-size: 0.875rem;
}
form .actions {
  margin-top: 0.25rem;
}
</style>

<script setup lang="ts">
import { ref, shallowRef } from "vue";
import { ask } from "../api/client";
import type { Schemas } from "../api/types";
import { encode } from "../composer/files";
import { useAttempt } from "../ui/attempt";
import ModalDialog from "../ui/ModalDialog.vue";
import ServerText from "../ui/ServerText.vue";
import BundlePreview from "./BundlePreview.vue";
import { t } from "./messages";

const MAX_BYTES = 30 * 1024 * 1024;

const emit = defineEmits<{ close: []; imported: [name: string] }>();
const attempt = useAttempt();
const chosen = shallowRef<{ data: string; preview: Schemas["BundlePreview"] } | null>(null);
const name = ref("");

const send = (body: Schemas["Import"]) => ask<Schemas["BundlePreview"]>("POST", "/workflow/import", { body });

function choose(event: Event): void {
  const file = (event.target as HTMLInputElement).files?.[0];
  if (!file) return;
  attempt.run(async () => {
    chosen.value = null;
    if (file.size > MAX_BYTES) throw new Error(t.tooLarge);
    const { data } = await encode(file);
    chosen.value = { data, preview: await send({ data, preview: true }) };
    name.value = chosen.value.preview.free_name;
  });
}

function confirm(): void {
  const data = chosen.value?.data;
  if (data) attempt.run(async () => emit("imported", (await send({ data, name: name.value.trim() })).name));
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
        <button type="button" class="button" @click="emit('close')">{{ t.cancel }}</button>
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

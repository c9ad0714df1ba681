<script setup lang="ts">
import { t } from "./messages";
import ModalDialog from "./ModalDialog.vue";

defineProps<{ dialog: boolean }>();
defineEmits<{ close: [] }>();
// A browser remembers that an import failed, so only a new page can try it again.
const reload = () => location.reload();
</script>

<template>
  <ModalDialog v-if="dialog" :title="t.notLoaded" @close="$emit('close')">
    <p class="muted">{{ t.whyNotLoaded }}</p>
    <div class="actions">
      <button class="button" @click="$emit('close')">{{ t.cancel }}</button>
      <button class="button primary" @click="reload">{{ t.reload }}</button>
    </div>
  </ModalDialog>
  <div v-else class="centered" role="alert">
    <h2>{{ t.notLoaded }}</h2>
    <p class="muted">{{ t.whyNotLoaded }}</p>
    <button class="button" @click="reload">{{ t.reload }}</button>
  </div>
</template>

<style scoped>
.centered {
  flex: 1;
}
</style>

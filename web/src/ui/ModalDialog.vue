<script setup lang="ts">
import { onBeforeUnmount, onMounted, useId, useTemplateRef } from "vue";

defineProps<{ title: string; wide?: boolean }>();
defineEmits<{ close: [] }>();
const id = useId();
const dialog = useTemplateRef("dialog");
onMounted(() => dialog.value?.showModal());
// Closing it, unlike removing it, gives the focus back.
onBeforeUnmount(() => dialog.value?.close());
</script>

<template>
  <dialog ref="dialog" class="card" :class="{ wide }" :aria-labelledby="id" @close="$emit('close')" @keydown.esc.stop>
    <h2 :id>{{ title }}</h2>
    <slot />
  </dialog>
</template>

<style scoped>
dialog {
  width: 26rem;
  padding: 1.25rem;
  color: inherit;
  box-shadow: var(--shadow);
  overflow-wrap: anywhere;
}
.wide {
  width: 46rem;
}
dialog::backdrop {
  background: #0007;
}
h2 {
  margin: 0 0 1rem;
  font-size: 1.1rem;
}
:slotted(.actions) {
  display: flex;
  flex-wrap: wrap;
  justify-content: flex-end;
  gap: 0.5rem;
  margin-top: 1.25rem;
}
</style>

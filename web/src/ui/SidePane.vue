<script setup lang="ts">
import { nextTick, onMounted, useId, useTemplateRef } from "vue";
import AppIcon from "./AppIcon.vue";

/** A panel beside the chat. `closer` labels its button. Closing it gives the focus back to what opened it. */
defineProps<{ title: string; closer: string }>();
const emit = defineEmits<{ close: [] }>();
const id = useId();
const button = useTemplateRef("button");
const opener = document.activeElement;

onMounted(() => button.value?.focus());

async function close(): Promise<void> {
  emit("close");
  await nextTick();
  const stands = opener instanceof HTMLElement && opener.isConnected && opener !== document.body;
  (stands ? opener : document.getElementById("composer"))?.focus();
}
</script>

<template>
  <aside class="side-pane" :aria-labelledby="id" @keydown.esc.stop="close">
    <header>
      <h2 :id>{{ title }}</h2>
      <slot name="header" />
      <button ref="button" class="button quiet icon" :aria-label="closer" @click="close">
        <AppIcon name="close" />
      </button>
    </header>
    <slot />
  </aside>
</template>

<style scoped>
aside {
  display: flex;
  flex: 1;
  flex-direction: column;
  min-width: 0;
  border-left: 1px solid var(--border);
  background: var(--bg);
}
header {
  display: flex;
  flex: none;
  align-items: center;
  gap: 0.5rem;
  min-height: calc(2.6rem + 1px);
  padding: 0 0.25rem 0 1rem;
  border-bottom: 1px solid var(--border);
}
h2 {
  flex: none;
  margin: 0;
  font-size: 0.875rem;
}
header > button {
  margin-left: auto;
}
/* With no room for both, the chat keeps its size and its scroll position underneath. */
@media (max-width: 1000px) {
  aside {
    position: absolute;
    inset: 0;
    border-left: 0;
  }
  :global(.chat:has(+ .side-pane)) {
    visibility: hidden;
  }
}
</style>

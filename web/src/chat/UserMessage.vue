<script setup lang="ts">
import type { Attachment } from "../api/types";
import FileChip from "../composer/FileChip.vue";
import { t } from "./messages";

defineProps<{ text: string; attachments?: Attachment[]; mark?: "queued" | "unread" }>();
</script>

<template>
  <div class="user-message entry" :class="{ queued: mark }">
    <span class="sr-only">{{ t.you }}</span>
    <p v-if="text" dir="auto">{{ text }}</p>
    <div v-if="attachments?.length" class="files">
      <FileChip v-for="file in attachments" :key="file.path" :name="file.name" :size="file.size" />
    </div>
    <span v-if="mark" class="badge">{{ t[mark] }}</span>
  </div>
</template>

<style scoped>
.user-message {
  display: flex;
  flex-direction: column;
  align-items: flex-end;
  gap: 0.3rem;
  margin: 0.9rem 0 0.6rem;
}
p {
  max-width: 85%;
  margin: 0;
  padding: 0.5rem 0.9rem;
  border-radius: 14px;
  background: var(--accent-soft);
  white-space: pre-wrap;
  overflow-wrap: anywhere;
}
.files {
  display: flex;
  flex-wrap: wrap;
  justify-content: flex-end;
  gap: 0.3rem;
  max-width: 85%;
}
.queued p {
  outline: 1px dashed var(--border-strong);
  background: none;
  color: var(--muted);
}
</style>

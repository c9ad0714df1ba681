<script setup lang="ts">
import type { StageOutline } from "../api/types";
import { revealed } from "../workflow/revealed";
import { nameOf } from "../workflow/steps";
import type { Item } from "./api";
import { languageOf } from "./cited";
import { t } from "./messages";

defineProps<{ item: Item; stages: StageOutline[] }>();
</script>

<template>
  <div class="item">
    <p :lang="languageOf(item.claim)" dir="auto"><slot />{{ item.claim }}</p>
    <blockquote v-if="item.excerpt" :lang="languageOf(item.excerpt)" dir="auto">{{ item.excerpt }}</blockquote>
    <p v-else class="muted">{{ t.noExcerpt }}</p>
    <p class="about muted">
      <span class="badge" :class="item.verified ? 'ok' : 'warn'">{{ item.verified ? t.verified : t.unverified }}</span>
      <span v-if="item.source"
        >{{ t.source }}: <code>{{ revealed(item.source) }}</code></span
      >
      <span>{{ t.foundBy(nameOf(stages, item.stage)) }}</span>
    </p>
  </div>
</template>

<style scoped>
.item {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.35rem;
  font-size: 0.875rem;
  overflow-wrap: anywhere;
}
p,
blockquote {
  margin: 0;
}
blockquote {
  padding: 0.3rem 0.75rem;
  border-left: 3px solid var(--border-strong);
  background: var(--surface);
  white-space: pre-wrap;
}
.about {
  display: flex;
  flex-wrap: wrap;
  align-items: baseline;
  gap: 0.1rem 0.75rem;
  font-size: 0.8125rem;
}
</style>

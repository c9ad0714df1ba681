<script setup lang="ts">
import { counted, messages } from "../i18n";

const t = messages({
  en: {
    more: (hidden: string) => `Show more (${hidden} hidden)`,
    left: (count: string) => `Show more (${count} left)`,
  },
  zh: { more: (hidden) => `显示更多（还有 ${hidden} 项）`, left: (count) => `显示更多（还有 ${count} 个）` },
});

/** `ofTests`: "hidden" would be taken for hidden tests. */
const { total, step = 25 } = defineProps<{ total: number; step?: number; ofTests?: boolean }>();
const shown = defineModel<number>({ required: true });

function show({ currentTarget }: MouseEvent) {
  // The button goes with the last of them, and must not take the keyboard's place with it.
  const around = (currentTarget as HTMLElement).parentElement;
  if (around && shown.value + step >= total) {
    around.tabIndex = -1;
    around.focus({ preventScroll: true });
  }
  shown.value += step;
}
</script>

<template>
  <button v-if="total > shown" class="button quiet small more" @click="show">
    {{ (ofTests ? t.left : t.more)(counted(total - shown)) }}
  </button>
</template>

<style scoped>
.more {
  justify-self: start;
}
</style>

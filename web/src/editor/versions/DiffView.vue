<script setup lang="ts">
import { computed, reactive, watch } from "vue";
import DiffLines from "../../ui/DiffLines.vue";
import { differInEndingsOnly, stretchesOf } from "./changes";
import { t } from "./messages";

/** Null is a file that doesn't exist on that side. */
const props = defineProps<{ before: string | null; after: string | null }>();
const texts = computed(() => [props.before ?? "", props.after ?? ""] as const);
const stretches = computed(() => stretchesOf(...texts.value));
const unfolded = reactive(new Set<number>());
watch(stretches, () => unfolded.clear());

function unfold(index: number, { currentTarget }: MouseEvent) {
  (currentTarget as HTMLElement).parentElement?.focus({ preventScroll: true });
  unfolded.add(index);
}
</script>

<template>
  <p v-if="texts[0] === texts[1]" class="note">{{ texts[0] ? t.same : t.emptyFile }}</p>
  <p v-else-if="differInEndingsOnly(...texts)" class="note">{{ t.endingsOnly }}</p>
  <div v-else class="code diff" tabindex="0" role="group" :aria-label="t.changes">
    <template v-for="(stretch, index) in stretches" :key="index">
      <button v-if="stretch.folded && !unfolded.has(index)" type="button" @click="unfold(index, $event)">
        {{ t.unchanged(stretch.lines.length) }}
      </button>
      <DiffLines v-else :lines="stretch.lines" />
    </template>
  </div>
</template>

<style scoped>
.diff {
  padding: 0.35rem 0;
}
button {
  width: 100%;
  padding: 0.15rem;
  border: 0;
  background: var(--hover);
  color: var(--muted);
  font-family: var(--font);
  cursor: pointer;
}
</style>

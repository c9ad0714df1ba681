<script setup lang="ts">
import { ref, useTemplateRef } from "vue";
import LineIcon from "../ui/LineIcon.vue";
import { useDragging } from "./dragging";
import { kinds } from "./kinds";
import { kindHint, kindTitle, t } from "./messages";
import type { Point } from "./types";

const STEPS: Record<string, number> = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 };

defineProps<{ disabled: boolean }>();
/** `at` is where in the window it was dropped, or null if it was only chosen. */
const emit = defineEmits<{ add: [kind: string, at: Point | null] }>();
const { dragged, start } = useDragging<string>((kind, at) => at && emit("add", kind, at));
const bar = useTemplateRef("bar");
const current = ref(0);

function focus(step = 0) {
  const buttons = bar.value!.querySelectorAll("button");
  buttons[(current.value + step + buttons.length) % buttons.length]?.focus();
}

function onKey(event: KeyboardEvent) {
  if (!STEPS[event.key]) return;
  event.preventDefault();
  focus(STEPS[event.key]);
}

defineExpose({ focus });
</script>

<template>
  <div ref="bar" class="palette" role="toolbar" :aria-label="t.palette" @keydown="onKey">
    <button
      v-for="(kind, name, index) in kinds"
      :key="name"
      class="button quiet small"
      :data-doer="kind.doer"
      :title="kindHint(name)"
      :tabindex="index === current ? 0 : -1"
      :disabled
      @focus="current = index"
      @pointerdown="disabled || start(name, $event)"
      @click="emit('add', name, null)"
    >
      <LineIcon :path="kind.icon" />{{ kindTitle(name) }}
    </button>
    <div
      v-if="dragged"
      class="ghost"
      :data-doer="kinds[dragged.load]!.doer"
      :style="{ left: `${dragged.at.x}px`, top: `${dragged.at.y}px` }"
    >
      <LineIcon :path="kinds[dragged.load]!.icon" />{{ kindTitle(dragged.load) }}
    </div>
  </div>
</template>

<style scoped>
.palette {
  display: flex;
  flex-direction: column;
  gap: 0.15rem;
  padding: 0.5rem 0.4rem;
  overflow: auto;
  user-select: none;
}
.palette .button {
  flex: none;
  justify-content: flex-start;
  min-height: 2rem;
  color: var(--text);
  white-space: nowrap;
  touch-action: pan-y;
}
.button:enabled {
  cursor: grab;
}
svg {
  color: var(--tint);
}
.ghost {
  position: fixed;
  z-index: 30;
  display: flex;
  align-items: center;
  gap: 0.4rem;
  padding: 0.75rem 1.5rem;
  border: var(--outline) var(--tint);
  border-radius: var(--corners);
  background: var(--bg);
  box-shadow: var(--shadow);
  translate: -50% -50%;
  pointer-events: none;
}
@media (max-width: 900px) {
  .palette {
    flex-direction: row;
    padding-block: 0.25rem;
  }
  .palette .button {
    touch-action: pan-x;
  }
}
</style>

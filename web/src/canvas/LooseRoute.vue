<script setup lang="ts">
import { useVueFlow } from "@vue-flow/core";
import { computed, inject, onUnmounted } from "vue";
import { BOARD, type Loose } from "./board";
import { portOf } from "./routes";
import { HEIGHT, WIDTH } from "./layout";
import type { Point } from "./types";

const MARGIN = 24;
const SPEED = 10;

/** `at` is the pointer's place in the window. */
const props = defineProps<{ loose: Loose; at: Point }>();
const board = inject(BOARD)!;
const flow = useVueFlow();
const box = flow.vueFlowRef.value!.getBoundingClientRect();

const path = computed(() => {
  const { from, role } = props.loose;
  const corner = board.places.value.get(from) ?? { x: 0, y: 0 };
  const share = portOf(board.stages.value.get(from), role);
  const { x, y, zoom } = flow.viewport.value;
  return `M${x + (corner.x + WIDTH * share) * zoom} ${y + (corner.y + HEIGHT) * zoom}L${props.at.x - box.x} ${props.at.y - box.y}`;
});

/** Near an edge the canvas scrolls, to reach a stage that is out of sight. */
function scroll() {
  const push = (at: number, low: number, high: number) => (at < low + MARGIN ? SPEED : at > high - MARGIN ? -SPEED : 0);
  flow.panBy({ x: push(props.at.x, box.left, box.right), y: push(props.at.y, box.top, box.bottom) });
  frame = requestAnimationFrame(scroll);
}
let frame = requestAnimationFrame(scroll);
onUnmounted(() => cancelAnimationFrame(frame));
</script>

<template>
  <svg aria-hidden="true" :data-route="loose.role"><path class="stroke" :d="path" /></svg>
</template>

<style scoped>
svg {
  position: absolute;
  z-index: 4;
  inset: 0;
  width: 100%;
  height: 100%;
  pointer-events: none;
}
</style>

<script setup lang="ts">
import { EdgeLabelRenderer, type GraphNode } from "@vue-flow/core";
import { computed, inject } from "vue";
import { BOARD } from "./board";
import { type Curve, curveOf } from "./curves";
import { brief } from "./expressions";
import { roleTitle, t } from "./messages";
import { portOf, type Route } from "./routes";

const LONGEST_LABEL = 24;

defineOptions({ inheritAttrs: false });
const props = defineProps<{ data: Route; sourceNode: GraphNode; targetNode: GraphNode }>();
const board = inject(BOARD)!;

const source = computed(() => board.stages.value.get(props.data.from));
const port = computed(() => portOf(source.value, props.data.role));
const curve = computed<Curve>((before) => {
  const { places, bends } = board.layout.value;
  const atHome = ({ id, position }: GraphNode) => places.get(id)?.x === position.x && places.get(id)?.y === position.y;
  const bent = bends.get(props.data.id);
  const fits = bent?.to === props.data.to && atHome(props.sourceNode) && atHome(props.targetNode);
  const { from, to } = props.data;
  const others = [...board.places.value].flatMap(([id, place]) => (id === from || id === to ? [] : place));
  const now = curveOf(
    props.sourceNode.position,
    port.value,
    props.targetNode.position,
    fits ? bent.points : [],
    others,
  );
  const room = fits && now.line.some(({ x, y }) => x === bent.label?.x && y === bent.label.y) && bent.label;
  return before?.path === now.path ? before : { ...now, label: room || now.label };
});
const label = computed(() => {
  const { role, condition, index } = props.data;
  const words = condition || (role === "next" ? "" : roleTitle(source.value, role));
  return role === "case" ? `${index + 1}. ${brief(words)}` : role === "back" ? `↩ ${words}` : words;
});
const clipped = computed(() => {
  const letters = [...label.value];
  return letters.length > LONGEST_LABEL ? `${letters.slice(0, LONGEST_LABEL - 1).join("")}…` : letters.join("");
});
const selected = computed(() => board.selectedRoute.value?.id === props.data.id);
const lit = computed(() => board.litRoutes.value.has(JSON.stringify([props.data.from, props.data.to])));
</script>

<template>
  <g class="route" :class="{ selected, lit, unlit: board.shown.lit && !lit }" :data-route="data.role">
    <title>{{ data.condition || roleTitle(source, data.role) }}</title>
    <path class="reach" :d="curve.path" />
    <path class="stroke" :d="curve.path" />
    <path class="head" :d="curve.head" />
    <text v-if="label" :x="curve.label.x" :y="curve.label.y" :text-anchor="curve.anchor">{{ clipped }}</text>
    <EdgeLabelRenderer v-if="selected && !board.shown.readonly">
      <div
        class="grip nopan"
        :style="{ translate: `${curve.end.x - 9}px ${curve.end.y - 9}px` }"
        :title="t.reconnect"
        @pointerdown="board.pull({ from: data.from, role: data.role, route: data }, $event)"
      />
    </EdgeLabelRenderer>
  </g>
</template>

<style scoped>
.reach {
  fill: none;
  stroke: transparent;
  stroke-width: 16;
}
.head {
  fill: var(--ink);
}
text {
  fill: var(--text);
  stroke: var(--surface);
  stroke-width: 5;
  stroke-linejoin: round;
  font-size: 11.5px;
  dominant-baseline: middle;
  paint-order: stroke;
  pointer-events: all;
}
.far text {
  display: none;
}
.route:hover {
  --ink: var(--text);
}
.route.lit {
  --ink: var(--ok);
  --weight: 4px;
}
.route.selected {
  --ink: var(--accent);
  --weight: 4px;
}
.unlit:not(.selected) path {
  opacity: 0.45;
}
.grip {
  position: absolute;
  z-index: 2000;
  width: 18px;
  height: 18px;
  border: 3px solid var(--accent);
  border-radius: 50%;
  background: var(--bg);
  cursor: move;
  pointer-events: all;
  touch-action: none;
}
</style>

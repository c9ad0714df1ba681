<script setup lang="ts">
import "@vue-flow/core/dist/style.css";
import "./signs.css";
import { Background } from "@vue-flow/background";
import { type EdgeTypesObject, type NodeTypesObject, useVueFlow, VueFlow } from "@vue-flow/core";
import { MiniMap } from "@vue-flow/minimap";
import { markRaw, provide, ref, useId, useTemplateRef, watch } from "vue";
import LineIcon from "../ui/LineIcon.vue";
import { STRIDE, useActions } from "./actions";
import { BOARD, useBoard } from "./board";
import CanvasHelp from "./CanvasHelp.vue";
import { keyHandler } from "./keys";
import LooseRoute from "./LooseRoute.vue";
import { roleTitle, t } from "./messages";
import RouteDialog from "./RouteDialog.vue";
import RouteEdge from "./RouteEdge.vue";
import { portsOf, type Route } from "./routes";
import StageNode from "./StageNode.vue";
import type { Change, Lit, Problem, WorkflowData } from "./types";
import { LEAST_ZOOM, useViewing } from "./viewing";

const NODES = { default: markRaw(StageNode) } as NodeTypesObject;
const EDGES = { default: markRaw(RouteEdge) } as unknown as EdgeTypesObject;

/** `unread`: the file could not be read, so `data` says nothing of its stages. */
const props = defineProps<{
  data: WorkflowData;
  problems?: Problem[];
  readonly?: boolean;
  unread?: boolean;
  lit?: Lit | null;
}>();
const selected = defineModel<string | null>("selected", { default: null });
/** Edits of the same `series` in quick succession are undone together. */
const emit = defineEmits<{ edit: [change: Change, series?: string]; inspect: []; palette: [] }>();

const root = useTemplateRef("root");
const flow = useVueFlow(useId());
const board = useBoard(props, selected);
const { stages, places, routes, selectedStage, selectedRoute } = board;
const viewing = useViewing(flow, places, root);
const actions = useActions(board, viewing, (change, series) => emit("edit", change, series));
const { asking, dragged } = actions;
const { far } = viewing;
const helping = ref(false);
provide(BOARD, { ...board, pull: actions.pull });

const spoken = ({ from, role, to }: Route) => t.route(from, roleTitle(board.stages.value.get(from), role), to);
const edgeOf = (it: Route) => ({ id: it.id, source: it.from, target: it.to, data: markRaw(it), ariaLabel: spoken(it) });
const atWork = () =>
  Object.entries(props.lit?.stages ?? {}).find(([, it]) => ["running", "waiting"].includes(it.status))?.[0];

watch(
  () => JSON.stringify([...places.value]),
  () => flow.setNodes([...places.value].map(([id, position]) => ({ id, position: { ...position } }))),
  { immediate: true },
);
watch(() => routes.value.map(edgeOf), flow.setEdges, { immediate: true, flush: "post" });
watch(selected, viewing.reveal, { flush: "post" });
watch(atWork, viewing.reveal);
flow.onInit(() => viewing.open(atWork() ?? props.data.entry));
flow.onNodeClick(({ node }) => actions.select(node.id));
flow.onEdgeClick(({ edge }) => actions.select(edge.source, edge.id));
flow.onPaneClick(() => actions.select(null));
flow.onNodeDragStop(({ node }) => actions.drop(node.id, { ...node.position }));

const onKey = keyHandler(board, actions, viewing, {
  inspect: () => emit("inspect"),
  palette: () => emit("palette"),
  help: () => (helping.value = true),
});

function onFocus({ target }: FocusEvent) {
  const element = target as HTMLElement;
  if (element.matches("[data-stage]:focus-visible")) viewing.reveal(element.dataset.stage);
}

defineExpose({ add: actions.add, select: actions.select });
</script>

<template>
  <div
    ref="root"
    class="canvas"
    :class="{ pulling: dragged, far }"
    role="application"
    tabindex="-1"
    :aria-label="t.canvas"
    @keydown="onKey"
    @focusin="onFocus"
  >
    <VueFlow
      :node-types="NODES"
      :edge-types="EDGES"
      :nodes-draggable="!readonly"
      :nodes-connectable="false"
      :nodes-focusable="false"
      :edges-focusable="false"
      :elements-selectable="false"
      :node-drag-threshold="3"
      :min-zoom="LEAST_ZOOM"
      :max-zoom="2"
      :zoom-on-double-click="false"
      :delete-key-code="null"
      :selection-key-code="null"
      :multi-selection-key-code="null"
      :pan-activation-key-code="null"
      disable-keyboard-a11y
    >
      <Background :gap="STRIDE" color="var(--border)" :size="1.5" />
      <MiniMap v-if="stages.size > 1" :width="120" :height="90" :aria-label="t.overview" pannable zoomable />
      <LooseRoute v-if="dragged" :loose="dragged.load" :at="dragged.at" />
    </VueFlow>
    <p v-if="!stages.size && !unread" class="centered muted empty">{{ readonly ? t.noStages : t.empty }}</p>
    <div v-if="selectedStage && !readonly" class="bar selection">
      <button
        v-if="selectedRoute || portsOf(selectedStage).length"
        class="button quiet small"
        @click="actions.askRoute(selectedRoute)"
      >
        {{ selectedRoute ? t.reconnect : t.connect }}
      </button>
      <button
        v-if="!selectedRoute && data.entry !== selectedStage.id"
        class="button quiet small"
        @click="actions.startHere"
      >
        {{ t.startHere }}
      </button>
      <button class="button quiet small" @click="actions.remove">{{ t.remove }}</button>
    </div>
    <div class="bar view">
      <button class="button quiet small icon" :aria-label="t.zoomOut" :title="t.zoomOut" @click="viewing.zoomOut">
        <LineIcon path="M5 12h14" />
      </button>
      <button class="button quiet small icon" :aria-label="t.zoomIn" :title="t.zoomIn" @click="viewing.zoomIn">
        <LineIcon path="M12 5v14M5 12h14" />
      </button>
      <button class="button quiet small icon" :aria-label="t.fit" :title="t.fit" @click="viewing.fit()">
        <LineIcon path="M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5" />
      </button>
      <template v-if="!readonly">
        <button class="button quiet small" :title="t.tidyHint" @click="actions.tidy">{{ t.tidy }}</button>
        <button class="button quiet small icon" :aria-label="t.help" :title="t.help" @click="helping = true">?</button>
      </template>
    </div>
    <p class="sr-only" aria-live="polite">{{ selectedRoute && spoken(selectedRoute) }}</p>
    <RouteDialog v-if="asking" :key="asking.from" :loose="asking" @tie="actions.tie" @close="asking = null" />
    <CanvasHelp v-if="helping" @close="helping = false" />
  </div>
</template>

<style scoped>
.canvas {
  position: relative;
  height: 100%;
  min-height: 12rem;
  outline: none;
  background: var(--surface);
  container-type: inline-size;
}
.vue-flow {
  position: absolute;
  overflow: clip;
  user-select: none;
}
/* Vue Flow positions each route's picture, which makes it a layer that the browser must sort on every frame. */
:deep(.vue-flow__edges) {
  position: static;
  display: block;
  height: 1px;
  margin-bottom: -1px;
}
.pulling :deep(*) {
  cursor: crosshair;
}
.pulling :deep([data-stage]:hover) {
  outline: 2px dashed var(--accent);
}
.empty {
  position: absolute;
  inset: 0;
  margin: 0;
  pointer-events: none;
}
.bar,
:deep(.vue-flow__minimap) {
  position: absolute;
  display: flex;
  margin: 0.5rem;
  overflow: hidden;
  border: 1px solid var(--border);
  border-radius: 8px;
  background: var(--bg);
}
.bar {
  padding: 2px;
}
.selection {
  top: 0;
  right: 0;
}
.view {
  bottom: 0;
  left: 0;
}
:deep(.vue-flow__minimap-node) {
  fill: var(--border-strong);
}
:deep(.vue-flow__minimap-mask) {
  fill: color-mix(in srgb, var(--border) 55%, transparent);
}
@container (max-width: 400px) {
  :deep(.vue-flow__minimap) {
    display: none;
  }
}
</style>

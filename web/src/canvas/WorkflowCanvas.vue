<script setup lang="ts">
import "@vue-flow/core/dist/style.css";
import "./signs.css";
import { Background } from "@vue-flow/background";
import { type EdgeTypesObject, type NodeTypesObject, useVueFlow, VueFlow } from "@vue-flow/core";
import { MiniMap } from "@vue-flow/minimap";
import { computed, markRaw, nextTick, provide, ref, shallowRef, useId, useTemplateRef, watch } from "vue";
import { BOARD, type Loose, useBoard } from "./board";
import CanvasHelp from "./CanvasHelp.vue";
import { withValue } from "./data";
import { useDragging } from "./dragging";
import * as edits from "./edits";
import { kindOf } from "./kinds";
import { freePlace, HEIGHT, neighbour, WIDTH } from "./layout";
import LineIcon from "./LineIcon.vue";
import LooseRoute from "./LooseRoute.vue";
import { t } from "./messages";
import RouteDialog from "./RouteDialog.vue";
import RouteEdge from "./RouteEdge.vue";
import StageNode from "./StageNode.vue";
import type { Change, Lit, Point, Problem, WorkflowData } from "./types";
import { LEAST_ZOOM, useViewing } from "./viewing";

const NODES = { default: markRaw(StageNode) } as NodeTypesObject;
const EDGES = { default: markRaw(RouteEdge) } as unknown as EdgeTypesObject;
const ARROWS: Record<string, Point> = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
};
const STRIDE = 16;

const props = defineProps<{ data: WorkflowData; problems?: Problem[]; readonly?: boolean; lit?: Lit | null }>();
const selected = defineModel<string | null>("selected", { default: null });
/** Edits of the same `series` in quick succession are undone together. */
const emit = defineEmits<{ edit: [change: Change, series?: string]; inspect: []; palette: [] }>();

const root = useTemplateRef("root");
const flow = useVueFlow(useId());
const board = useBoard(props, () => selected.value);
const { stages, places, routes, selectedRoute, selectedRouteId } = board;
const viewing = useViewing(flow, places);
const stage = computed(() => stages.value.get(selected.value ?? ""));
const asking = shallowRef<Loose | null>(null);
const helping = ref(false);
const { dragged, start: pull } = useDragging<Loose>((loose, at) => {
  if (!at) return (asking.value = loose);
  const to = document.elementFromPoint(at.x, at.y)?.closest<HTMLElement>("[data-stage]")?.dataset.stage;
  // A slip of the hand must not make a stage lead to itself. The dialog can.
  if (to && to !== loose.from) tie(loose, to);
});
provide(BOARD, { ...board, pull });

const spoken = ({ from, role, to }: (typeof routes.value)[number]) => t.route(from, t.roles[role], to);

watch(
  () => JSON.stringify([...places.value]),
  () => flow.setNodes([...places.value].map(([id, position]) => ({ id, position: { ...position } }))),
  { immediate: true },
);
watch(
  () =>
    routes.value.map((it) => ({ id: it.id, source: it.from, target: it.to, data: markRaw(it), ariaLabel: spoken(it) })),
  (edges) => flow.setEdges(edges),
  { immediate: true, flush: "post" },
);
watch(selected, (id) => viewing.reveal(id), { flush: "post" });
watch(
  () =>
    Object.entries(props.lit?.stages ?? {}).find(([, it]) => it.status === "running" || it.status === "waiting")?.[0],
  (id) => viewing.reveal(id ?? null),
);
flow.onInit(() => viewing.open(places.value.get(props.data.entry ?? "")));
flow.onNodeClick(({ node }) => select(node.id));
flow.onEdgeClick(({ edge }) => select(edge.source, edge.id));
flow.onPaneClick(() => select(null));
flow.onNodeDragStop(({ node }) => {
  const to = { ...node.position };
  edit((data) => edits.moveStage(data, node.id, to));
  void select(node.id);
});

function edit(change: Change, series?: string) {
  if (!props.readonly) emit("edit", (data) => board.keepPlacesIn(change(data)), series);
}

async function select(id: string | null, route: string | null = null) {
  selected.value = id;
  selectedRouteId.value = route;
  await nextTick();
  // A new stage can't take the focus until it has been measured and shown.
  root.value?.focus({ preventScroll: true });
  const focusStage = () =>
    root.value?.querySelector<HTMLElement>(`[data-stage="${CSS.escape(id ?? "")}"]`)?.focus({ preventScroll: true });
  focusStage();
  requestAnimationFrame(() =>
    requestAnimationFrame(() => document.activeElement === root.value && selected.value === id && focusStage()),
  );
}

/** `at` is a point in the window. Without one, the stage goes below the selected stage, or the last. */
function add(kind: string, at: Point | null) {
  if (at && !root.value?.contains(document.elementFromPoint(at.x, at.y))) return;
  const box = root.value!.getBoundingClientRect();
  const middle = flow.screenToFlowCoordinate(at ?? { x: box.x + box.width / 2, y: box.y + 2 * HEIGHT });
  const taken = [...places.value.values()];
  const above = at ? undefined : (places.value.get(selected.value ?? "") ?? taken.at(-1));
  const place = above
    ? freePlace({ x: above.x, y: above.y + HEIGHT + 4 * STRIDE }, taken)
    : { x: middle.x - WIDTH / 2, y: middle.y - HEIGHT / 2 };
  const id = edits.freeId(props.data, kind);
  edit((data) => edits.addStage(data, edits.freeId(data, kind), kind, place));
  void select(id);
}

function tie({ from, role, route }: Loose, to: string) {
  edit((data) => (route ? edits.reconnect(data, route, to) : edits.connect(data, from, role, to)));
  void select(from, route?.id);
}

function askRoute() {
  const route = selectedRoute.value;
  const role = route?.role ?? (stage.value && kindOf(stage.value).ports[0]);
  if (stage.value && role && !props.readonly) asking.value = { from: stage.value.id, role, route };
}

function remove() {
  const [route, id] = [selectedRoute.value, stage.value?.id];
  if (!id || props.readonly) return;
  edit((data) => (route ? edits.disconnect(data, route) : edits.removeStage(data, id)));
  void select(route ? id : null);
}

function startHere() {
  const id = stage.value?.id;
  if (id) edit((data) => withValue(data, ["entry"], id));
}

async function tidy() {
  edit(edits.withoutPositions);
  await nextTick();
  board.arrange();
  viewing.fit();
}

function nextRoute() {
  const own = routes.value.filter((it) => it.from === selected.value);
  selectedRouteId.value = own[own.findIndex((it) => it === selectedRoute.value) + 1]?.id ?? null;
}

async function step(direction: Point, moving: boolean) {
  const id = stage.value?.id;
  if (!id) return select(board.tabStop.value ?? null);
  if (!moving) return select(neighbour(places.value, id, direction) ?? id);
  const { x, y } = places.value.get(id)!;
  edit((data) => edits.moveStage(data, id, { x: x + direction.x * STRIDE, y: y + direction.y * STRIDE }), `move ${id}`);
  await nextTick();
  viewing.reveal(id);
}

function choose(event: KeyboardEvent) {
  const focused = (event.target as HTMLElement).dataset.stage;
  if (focused && focused !== selected.value) void select(focused);
  else if (selectedRoute.value) askRoute();
  else emit("inspect");
}

const KEYS: Record<string, (event: KeyboardEvent) => unknown> = {
  a: () => emit("palette"),
  c: () => ((selectedRouteId.value = null), askRoute()),
  r: nextRoute,
  s: startHere,
  enter: choose,
  " ": choose,
  delete: remove,
  backspace: remove,
  escape: () => select(selectedRoute.value ? selected.value : null),
  "+": () => flow.zoomIn(),
  "=": () => flow.zoomIn(),
  "-": () => flow.zoomOut(),
  "0": () => viewing.fit(),
  "?": () => (helping.value = true),
};

function onKey(event: KeyboardEvent) {
  if (event.ctrlKey || event.metaKey || event.altKey || (event.target as Element).closest("button, dialog")) return;
  const [direction, action] = [ARROWS[event.key], KEYS[event.key.toLowerCase()]];
  if (direction) void step(direction, event.shiftKey);
  else action?.(event);
  if (direction || action) event.preventDefault();
}

function onFocus({ target }: FocusEvent) {
  const element = target as HTMLElement;
  if (element.matches("[data-stage]:focus-visible")) viewing.reveal(element.dataset.stage!);
}

defineExpose({ add, select });
</script>

<template>
  <div
    ref="root"
    class="canvas"
    :class="{ pulling: dragged }"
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
    <p v-if="!stages.size" class="centered muted empty">{{ readonly ? t.noStages : t.empty }}</p>
    <div v-if="stage && !readonly" class="bar selection">
      <button v-if="selectedRoute || kindOf(stage).ports.length" class="button quiet small" @click="askRoute">
        {{ selectedRoute ? t.reconnect : t.connect }}
      </button>
      <button
        v-if="!selectedRoute && data.entry !== stage.id"
        class="button quiet small"
        @click="(startHere(), select(selected))"
      >
        {{ t.startHere }}
      </button>
      <button class="button quiet small" @click="remove">{{ t.remove }}</button>
    </div>
    <div class="bar view">
      <button class="button quiet small icon" :aria-label="t.zoomOut" :title="t.zoomOut" @click="flow.zoomOut()">
        <LineIcon path="M5 12h14" />
      </button>
      <button class="button quiet small icon" :aria-label="t.zoomIn" :title="t.zoomIn" @click="flow.zoomIn()">
        <LineIcon path="M12 5v14M5 12h14" />
      </button>
      <button class="button quiet small icon" :aria-label="t.fit" :title="t.fit" @click="viewing.fit()">
        <LineIcon path="M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5" />
      </button>
      <template v-if="!readonly">
        <button class="button quiet small" :title="t.tidyHint" @click="tidy">{{ t.tidy }}</button>
        <button class="button quiet small icon" :aria-label="t.help" :title="t.help" @click="helping = true">?</button>
      </template>
    </div>
    <p class="sr-only" aria-live="polite">{{ selectedRoute && spoken(selectedRoute) }}</p>
    <RouteDialog v-if="asking" :loose="asking" @tie="tie" @close="asking = null" />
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

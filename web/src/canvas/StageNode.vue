<script setup lang="ts">
import { computed, inject } from "vue";
import { t as status } from "../status/messages";
import LineIcon from "../ui/LineIcon.vue";
import { BOARD } from "./board";
import { textOf } from "./data";
import { gatesOf, gistOf, kindName, kindOf } from "./kinds";
import { HEIGHT, WIDTH } from "./layout";
import { kindTitle, roleTitle, t } from "./messages";
import { portsOf } from "./routes";

const LOCK = "M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 0 1 7 0v3";
const BADGES = {
  running: "ok",
  waiting: "warn",
  done: "ok",
  reused: "",
  overridden: "warn",
  failed: "error",
  rejected: "error",
  skipped: "",
  stopped: "warn",
  cancelled: "",
};

defineOptions({ inheritAttrs: false });
const props = defineProps<{ id: string }>();
const board = inject(BOARD)!;

const stage = computed(() => board.stages.value.get(props.id));
const kind = computed(() => kindOf(stage.value ?? {}));
const ports = computed(() => portsOf(stage.value));
const title = computed(() => textOf(stage.value?.name) || props.id);
const who = computed(() => textOf(stage.value?.agent) || kindTitle(kindName(stage.value ?? {})));
const gates = computed(() =>
  gatesOf(stage.value ?? {})
    .map((gate) => t.gates[gate])
    .join(" · "),
);
const selected = computed(() => board.selected.value === props.id && !board.selectedRoute.value);
const isTabStop = computed(() => board.tabStop.value === props.id);
const isEntry = computed(() => board.shown.data.entry === props.id);
const problems = computed(() => board.problems.value.get(props.id));
const level = computed(() => problems.value && (problems.value.some((it) => it.level === "error") ? "error" : "warn"));
const visit = computed(() => {
  const visited = board.shown.lit?.stages ?? {};
  return Object.hasOwn(visited, props.id) ? visited[props.id] : undefined;
});
const description = computed(() => {
  const facts = [
    who.value,
    isEntry.value && t.start,
    gates.value && t.gate(gates.value),
    problems.value && t.problems(problems.value.length),
    visit.value && status.states[visit.value.status],
  ];
  return `${title.value}: ${facts.filter(Boolean).join(", ")}`;
});
</script>

<template>
  <div
    v-if="stage"
    class="stage"
    :class="{ selected, unvisited: board.shown.lit && !visit }"
    :style="{ width: `${WIDTH}px`, height: `${HEIGHT}px` }"
    role="group"
    :tabindex="isTabStop ? 0 : -1"
    :aria-current="selected"
    :aria-label="description"
    :data-stage="id"
    :data-doer="kind.doer"
    :data-status="visit?.status"
  >
    <span v-if="isEntry" class="badge entry">▶ {{ t.start }}</span>
    <span v-if="visit || problems" class="marks">
      <span v-if="visit" class="badge" :class="BADGES[visit.status]">
        {{ status.states[visit.status] }}{{ visit.visits > 1 ? ` ×${visit.visits}` : "" }}
      </span>
      <span v-if="problems" class="badge" :class="level" :title="problems.map((it) => it.message).join('\n')">
        {{ level === "error" ? "✕" : "!" }} {{ problems.length }}
      </span>
    </span>
    <div class="head">
      <LineIcon :path="kind.icon" />
      <strong class="clipped" :title>{{ title }}</strong>
      <span class="who clipped" :title="t.doers[kind.doer]">{{ who }}</span>
    </div>
    <div class="gist" :class="{ short: gates }">
      <em v-if="stage.if">if {{ stage.if }} · </em>{{ gistOf(stage) }}
    </div>
    <div v-if="gates" class="gates" :title="t.gate(gates)">
      <LineIcon :path="LOCK" /><span class="clipped">{{ gates }}</span>
    </div>
    <div v-if="ports.length" class="ports" :class="{ live: !board.shown.readonly }">
      <span
        v-for="role in ports"
        :key="role"
        class="port nodrag nopan"
        :data-route="role"
        :data-port="role"
        :title="t.pull(roleTitle(stage, role))"
        @pointerdown="board.pull({ from: id, role }, $event)"
        >{{ roleTitle(stage, role) }}</span
      >
    </div>
  </div>
</template>

<style scoped>
.stage {
  position: relative;
  display: flex;
  flex-direction: column;
  padding: 7px 10px 0;
  border: var(--outline) var(--tint);
  border-radius: var(--corners);
  outline-offset: 0;
  background: var(--bg);
  font-size: 12px;
  line-height: 17px;
}
.selected {
  outline: 5px solid color-mix(in srgb, var(--accent) 55%, transparent);
}
.stage:focus-visible {
  outline: 4px solid var(--text);
}
.unvisited {
  --tint: var(--muted);
  border-color: var(--border);
  background: var(--surface);
  color: var(--muted);
}
[data-status="running"],
[data-status="done"] {
  background: var(--ok-soft);
}
[data-status="waiting"] {
  background: var(--warn-soft);
}
[data-status="failed"],
[data-status="rejected"] {
  background: var(--danger-soft);
}
[data-status="running"],
[data-status="waiting"] {
  box-shadow: 0 0 0 6px color-mix(in srgb, var(--accent) 35%, transparent);
}
.badge {
  border: 1px solid;
  font-size: 11px;
}
.entry,
.marks {
  position: absolute;
  top: -14px;
}
.entry {
  left: -8px;
  background: var(--text);
  color: var(--bg);
}
.marks {
  right: 8px;
  display: flex;
  gap: 3px;
}
.head,
.gates {
  display: flex;
  align-items: center;
  gap: 5px;
}
.head {
  margin-bottom: 2px;
  font-size: 13.5px;
}
.head svg,
.who {
  color: var(--tint);
}
.who {
  flex: none;
  max-width: 40%;
  margin-left: auto;
  font-size: 11px;
}
.gist {
  flex: none;
  display: -webkit-box;
  overflow: hidden;
  color: var(--muted);
  overflow-wrap: anywhere;
  -webkit-box-orient: vertical;
  -webkit-line-clamp: 2;
}
.short {
  -webkit-line-clamp: 1;
}
.gates {
  font-weight: 600;
}
.ports {
  display: flex;
  flex: none;
  height: 25px;
  margin: auto -10px 0;
  border-top: 1px solid var(--border);
}
.port {
  flex: 1;
  color: var(--muted);
  font-size: 11px;
  line-height: 24px;
  text-align: center;
  white-space: nowrap;
  pointer-events: none;
}
.live .port {
  cursor: crosshair;
  pointer-events: auto;
  touch-action: none;
}
.live .port::after {
  content: "";
  display: block;
  width: 10px;
  height: 10px;
  margin: -4px auto 0;
  border: 2px solid var(--ink);
  border-radius: 50%;
  background: var(--bg);
}
.live .port:hover {
  color: var(--text);
}
.live .port:hover::after {
  background: var(--ink);
}
/* From afar small print can't be read, and painting it for every stage is what would slow a drag. */
.far .gist,
.far .gates,
.far .ports,
.far .who,
.far svg {
  display: none;
}
.far .head {
  margin: auto 0;
  font-size: 28px;
  line-height: 1.3;
}
</style>

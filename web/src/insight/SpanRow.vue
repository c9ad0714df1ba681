<script setup lang="ts">
import { computed } from "vue";
import StatusBadge from "../live/StatusBadge.vue";
import { t as status } from "../status/messages";
import { flowOf, spending, stageLabel, type State } from "../status/wording";
import type { Span } from "./api";
import { lengthOf } from "./figures";
import { t } from "./messages";
import { barOf, type Range } from "./rows";

const props = defineProps<{ span: Span; depth: number; range: Range; start: number; now: number }>();
defineEmits<{ zoom: [Range] }>();

const end = computed(() => props.span.ended_at ?? Math.max(props.now, props.span.started_at));
const bar = computed(() => barOf(props.span, props.range, props.now));
const name = computed(() => {
  const { kind, name, retries } = props.span;
  if (kind === "wait") return t.waits[name as keyof typeof t.waits] ?? name;
  if (kind === "review") return name === "final-review" ? status.finalReview : "";
  if (kind !== "visit") return name;
  return retries ? `${stageLabel(props.span)} · ${status.onTry(retries + 1)}` : stageLabel(props.span);
});
const state = computed((): State => {
  const { kind, outcome, status } = props.span;
  if (status === "open") return outcome ?? (kind === "wait" ? "waiting" : "running");
  return outcome ?? (status === "error" ? "failed" : status);
});
const facts = computed(() => {
  const { kind, usage, refusals, by, error, started_at } = props.span;
  return [
    name.value,
    t.after(lengthOf(started_at - props.start)),
    usage && spending(usage),
    usage && flowOf(usage),
    refusals.length && `${status.rejections} ${refusals.length}`,
    by && (kind === "visit" ? status.byHand(by) : t.by(by)),
    error,
  ].filter(Boolean);
});
</script>

<template>
  <details :class="span.kind" :style="{ '--depth': Math.min(depth, 6) }">
    <summary>
      <span class="label">
        <span class="kind">{{ t.kinds[span.kind] }}</span>
        <span class="clipped name">{{ name }}</span>
        <StatusBadge v-if="state !== 'done'" :status="state" />
      </span>
      <span class="track">
        <span v-if="bar" class="bar" :style="{ '--left': `${bar.left}%`, width: `${bar.width}%` }" />
      </span>
      <span class="muted figure">{{ lengthOf(end - span.started_at) }}</span>
      <span class="muted figure spent">{{ span.usage && spending(span.usage) }}</span>
    </summary>
    <div class="facts">
      <span v-for="(fact, index) in facts" :key="index">{{ fact }}</span>
      <button
        v-if="end > span.started_at"
        class="button small"
        @click="$emit('zoom', { from: span.started_at, to: end })"
      >
        {{ t.zoom }}
      </button>
    </div>
  </details>
</template>

<style scoped>
details {
  --colour: var(--accent);
  --indent: calc(var(--depth) * 0.8rem);
  font-size: 0.8125rem;
}
.model {
  --colour: var(--name);
}
.tool,
.check {
  --colour: var(--muted);
}
.review {
  --colour: var(--keyword);
}
.wait {
  --colour: var(--warn);
}
.visit {
  border-top: 1px solid var(--border);
}
.visit .name {
  font-weight: 600;
}
summary {
  display: grid;
  grid-template-columns: var(--columns);
  align-items: center;
  gap: 0 0.75rem;
  padding: 0.2rem 0;
}
summary:hover,
details[open] {
  background: var(--surface);
}
.label {
  display: flex;
  align-items: center;
  gap: 0.4rem;
  min-width: 0;
  padding-left: var(--indent);
}
.kind {
  flex: none;
  color: var(--colour);
}
.track {
  position: relative;
  height: 0.6rem;
  border-radius: 2px;
  background: var(--surface);
}
.bar {
  position: absolute;
  inset: 0 auto 0 min(var(--left), 100% - 3px);
  min-width: 3px;
  border-radius: 2px;
  background: var(--colour);
}
.wait .bar {
  background: repeating-linear-gradient(135deg, var(--colour) 0 2px, var(--warn-soft) 2px 5px);
}
.figure {
  font-variant-numeric: tabular-nums;
  text-align: right;
  white-space: nowrap;
}
.facts {
  display: flex;
  flex-wrap: wrap;
  align-items: center;
  gap: 0.15rem 1rem;
  padding: 0.1rem 0.25rem 0.45rem var(--indent);
  overflow-wrap: anywhere;
}
@media (max-width: 1100px) {
  summary {
    padding-block: 0.3rem;
  }
  .track {
    grid-area: 2 / 1 / auto / -1;
    height: 0.4rem;
  }
  .spent {
    display: none;
  }
}
</style>

<script setup lang="ts">
import { computed, ref, shallowRef, watch } from "vue";
import { reasonOf } from "../api/client";
import type { Values } from "../api/types";
import ValueList from "../workflow/ValueList.vue";
import { draftSource, pinnedRenderer, type Renderer } from "./api";
import { t } from "./messages";
import RendererFrame from "./RendererFrame.vue";

/**
 * A run's renderer is named by `runId` and `stage`, with `workflow` or `visit` inside a called workflow. A draft's is
 * named by `name` and `renderer`, and is read again when the draft's `hash` changes. `onlyRendered`: show nothing if
 * the stage has no renderer. `titled`: head the data even then.
 */
const props = defineProps<{
  output?: Values | null;
  runId?: string | null;
  stage?: string | null;
  workflow?: string | null;
  visit?: string;
  name?: string;
  renderer?: string | null;
  hash?: string;
  titled?: boolean;
  onlyRendered?: boolean;
}>();

const found = shallowRef<Renderer | null>(null);
const problem = ref("");
const plain = ref(false);
const tries = ref(0);
const json = computed(() => JSON.stringify(props.output ?? {}));
const framed = computed(() => (problem.value || plain.value ? null : found.value));

async function find(): Promise<Renderer | null> {
  const { runId, stage, workflow, visit, name, renderer } = props;
  if (runId && stage) return pinnedRenderer(runId, { stage, workflow: workflow ?? undefined, visit });
  if (!name || !renderer) return null;
  const source = await draftSource(name, renderer);
  if (source === null) throw new Error(t.notText);
  return { name: renderer, source };
}

watch(
  () => {
    const { runId, stage, workflow, visit, name, renderer, hash } = props;
    return JSON.stringify([runId, stage, workflow, visit, name, renderer, hash, tries.value]);
  },
  async (_now, _before, onCleanup) => {
    let outdated = false;
    onCleanup(() => (outdated = true));
    found.value = null;
    problem.value = "";
    try {
      const renderer = await find();
      if (!outdated) found.value = renderer;
    } catch (error) {
      if (!outdated) problem.value = reasonOf(error);
    }
  },
  { immediate: true },
);
// Other data may not trip the renderer.
watch(json, () => problem.value && tries.value++);
</script>

<template>
  <div v-if="found || problem || !onlyRendered" class="stage-output">
    <div v-if="found || problem || titled" class="head">
      <span class="muted">{{ framed ? t.drawnBy(framed.name) : t.output }}</span>
      <button
        v-if="found || problem"
        type="button"
        class="button quiet small"
        @click="problem ? tries++ : (plain = !plain)"
      >
        {{ problem ? t.again : plain ? t.rendered : t.plain }}
      </button>
    </div>
    <RendererFrame
      v-if="framed"
      :key="json"
      :title="t.drawnBy(framed.name)"
      :source="framed.source"
      :json
      @failed="problem = $event"
    />
    <template v-else>
      <p v-if="problem" class="note warn" role="status">{{ t.failed(problem) }}</p>
      <span v-if="json === '{}'" class="muted">{{ t.empty }}</span>
      <ValueList :values="output" />
    </template>
  </div>
</template>

<style scoped>
.stage-output {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.25rem;
  font-size: 0.8125rem;
}
.head {
  display: flex;
  align-items: center;
  justify-content: space-between;
  gap: 0.5rem;
  overflow-wrap: anywhere;
}
.head button {
  flex: none;
}
</style>

<script setup lang="ts">
import { computed, nextTick, onMounted, ref, useId, useTemplateRef } from "vue";
import WorkflowCanvas from "../canvas/WorkflowCanvas.vue";
import SchemaGate from "../forms/SchemaGate.vue";
import type { Conversation } from "../chat/conversation";
import AppIcon from "../ui/AppIcon.vue";
import ServerText from "../ui/ServerText.vue";
import { t } from "./messages";
import { litOf, usePath } from "./path";
import StatusBadge from "./StatusBadge.vue";
import VisitList from "./VisitList.vue";

const props = defineProps<{ conversation: Conversation }>();
const emit = defineEmits<{ close: [] }>();
const id = useId();
const closer = useTemplateRef("closer");
const selected = ref<string | null>(null);
const taken = usePath(() => props.conversation);
const lit = computed(() => (taken.path ? litOf(taken.path) : undefined));

onMounted(() => closer.value?.focus());

async function close(): Promise<void> {
  emit("close");
  await nextTick();
  document.getElementById("canvas-toggle")?.focus();
}
</script>

<template>
  <aside class="live-panel" :aria-labelledby="id" @keydown.esc.stop="close">
    <header>
      <h2 :id>{{ t.title }}</h2>
      <span class="clipped muted name">{{ conversation.snapshot?.workflow }}</span>
      <StatusBadge v-if="taken.path" :status="taken.path.status" />
      <button ref="closer" class="button quiet icon" :aria-label="t.close" @click="close">
        <AppIcon name="close" />
      </button>
    </header>
    <p v-if="taken.problem" class="note warn" role="alert"><ServerText :text="taken.problem" /></p>
    <template v-if="taken.path && taken.workflow">
      <div class="drawing">
        <SchemaGate>
          <WorkflowCanvas :key="taken.runId ?? ''" v-model:selected="selected" :data="taken.workflow" :lit readonly />
        </SchemaGate>
      </div>
      <div class="list"><VisitList v-model:selected="selected" :path="taken.path" :run-id="taken.runId" /></div>
    </template>
    <div v-else-if="!taken.problem" class="centered" role="status">
      <span class="spinner" />
      <p class="muted">{{ t.loading }}</p>
    </div>
  </aside>
</template>

<style scoped>
aside {
  display: flex;
  flex: 1;
  flex-direction: column;
  min-width: 0;
  border-left: 1px solid var(--border);
  background: var(--bg);
}
header {
  display: flex;
  flex: none;
  align-items: center;
  gap: 0.5rem;
  min-height: calc(2.6rem + 1px);
  padding: 0 0.25rem 0 1rem;
  border-bottom: 1px solid var(--border);
}
h2 {
  flex: none;
  margin: 0;
  font-size: 0.875rem;
}
.name {
  flex: 1;
  font-size: 0.8125rem;
}
.note {
  margin: 0.5rem;
}
.drawing {
  position: relative;
  display: grid;
  flex: 3;
  min-height: 0;
}
.list {
  flex: 2;
  min-height: 0;
  padding: 0.25rem 1rem 1rem;
  overflow-y: auto;
  border-top: 1px solid var(--border);
}
/* With no room for both, the chat keeps its size and its scroll position underneath. */
@media (max-width: 1000px) {
  aside {
    position: absolute;
    inset: 0;
    border-left: 0;
  }
  :global(.chat:has(+ .live-panel)) {
    visibility: hidden;
  }
}
</style>

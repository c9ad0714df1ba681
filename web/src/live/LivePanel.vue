<script setup lang="ts">
import { computed, ref } from "vue";
import WorkflowCanvas from "../canvas/WorkflowCanvas.vue";
import SchemaGate from "../forms/SchemaGate.vue";
import type { Conversation } from "../chat/conversation";
import ServerText from "../ui/ServerText.vue";
import SidePane from "../ui/SidePane.vue";
import { t } from "./messages";
import { litOf, usePath } from "./path";
import StatusBadge from "./StatusBadge.vue";
import VisitList from "./VisitList.vue";

const props = defineProps<{ conversation: Conversation }>();
defineEmits<{ close: [] }>();
const selected = ref<string | null>(null);
const taken = usePath(() => props.conversation);
const lit = computed(() => (taken.path ? litOf(taken.path) : undefined));
</script>

<template>
  <SidePane class="live-panel" :title="t.title" :closer="t.close" @close="$emit('close')">
    <template #header>
      <span class="clipped muted name">{{ conversation.snapshot?.workflow }}</span>
      <StatusBadge v-if="taken.path" :status="taken.path.status" />
    </template>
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
  </SidePane>
</template>

<style scoped>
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
</style>

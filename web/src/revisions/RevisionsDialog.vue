<script setup lang="ts">
import { computed, ref } from "vue";
import type { Snapshot } from "../api/types";
import { timeOf } from "../i18n";
import StatusBadge from "../live/StatusBadge.vue";
import { useFetched } from "../ui/fetched";
import FetchProblem from "../ui/FetchProblem.vue";
import LoadingPart from "../ui/LoadingPart.vue";
import ModalDialog from "../ui/ModalDialog.vue";
import { t as workflow } from "../workflow/messages";
import { revisionsOf } from "./api";
import { t } from "./messages";
import RevisionComparison from "./RevisionComparison.vue";

const props = defineProps<{ run: Snapshot }>();
defineEmits<{ close: [] }>();
const revisions = useFetched(
  () => revisionsOf(props.run.conversation_id, props.run.run_id!),
  () => `${props.run.run_id} ${props.run.status}`,
);
const chosen = ref<{ from?: string; to?: string }>({});
const sides = computed(() => ({
  from: chosen.value.from ?? revisions.value?.at(-2)?.run_id,
  to: chosen.value.to ?? revisions.value?.at(-1)?.run_id,
}));
</script>

<template>
  <ModalDialog :title="t.revisions" wide @close="$emit('close')">
    <FetchProblem :of="revisions" />
    <template v-if="revisions.value">
      <ul :aria-label="t.revisions">
        <li v-for="it in revisions.value" :key="it.run_id">
          <strong>{{ workflow.revision(it.revision) }}</strong>
          <StatusBadge :status="it.state" />
          <span class="muted when">{{ timeOf(it.started_at) }}</span>
          <span class="sides"
            ><label v-for="side in ['from', 'to'] as const" :key="side">
              <input
                type="radio"
                :name="side"
                :checked="sides[side] === it.run_id"
                :aria-label="`${t[side]} ${workflow.revision(it.revision)}`"
                @change="chosen[side] = it.run_id"
              />
              {{ t[side] }}
            </label></span
          >
        </li>
      </ul>
      <RevisionComparison
        v-if="sides.from && sides.to && sides.from !== sides.to"
        :key="`${sides.from} ${sides.to}`"
        :from="sides.from"
        :to="sides.to"
        :revisions="revisions.value"
        :progress="`${run.history.length} ${run.status}`"
      />
      <p v-else class="note">{{ t.chooseTwo }}</p>
    </template>
    <LoadingPart v-else-if="revisions.pending" />
    <div class="actions">
      <button class="button" @click="$emit('close')">{{ t.close }}</button>
    </div>
  </ModalDialog>
</template>

<style scoped>
ul {
  margin: 0 0 0.75rem;
  padding: 0;
  font-size: 0.875rem;
  list-style: none;
}
li {
  display: flex;
  flex-wrap: wrap;
  align-items: center;
  gap: 0 0.6rem;
  padding: 0.3rem 0;
  border-bottom: 1px solid var(--border);
}
.sides {
  display: flex;
  gap: 0.6rem;
}
.when {
  flex: 1;
  white-space: nowrap;
}
</style>

<script setup lang="ts">
/** The option to work in a worktree. A new chat always has it, and any other while the workspace is busy. */
import { computed, onUnmounted } from "vue";
import { api } from "../api/client";
import type { Conversation } from "../chat/conversation";
import { useFetched } from "../ui/fetched";
import { t } from "./messages";

const { conversation } = defineProps<{ conversation: Conversation }>();
const workspace = useFetched(() => api.workspace(conversation.id));
const busyWith = computed(() => workspace.value?.busy_with?.workflow);
const offered = computed(() => workspace.value?.no_worktree === null && (!conversation.id || busyWith.value));
onUnmounted(() => conversation.id && conversation.chooseWorktree(false));
</script>

<template>
  <div v-if="offered" class="choice">
    <p v-if="busyWith" class="note warn">{{ t.busy(busyWith) }}</p>
    <label>
      <input
        type="checkbox"
        :checked="conversation.wantsWorktree"
        @change="conversation.chooseWorktree(!conversation.wantsWorktree)"
      />
      {{ t.choose }}
    </label>
    <p class="muted">{{ t.chooseHint }} {{ conversation.id ? t.inNewChat : "" }}</p>
  </div>
</template>

<style scoped>
.choice {
  display: grid;
  gap: 0.3rem;
  font-size: 0.875rem;
}
.muted {
  margin: 0;
  font-size: 0.8125rem;
}
</style>

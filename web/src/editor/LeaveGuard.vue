<script setup lang="ts">
import { onUnmounted, shallowRef, watch } from "vue";
import { guardLeaving } from "../shell/leaving";
import ModalDialog from "../ui/ModalDialog.vue";
import type { Editing } from "./editing";
import { t } from "./messages";

const props = defineProps<{ editing: Editing }>();
const answer = shallowRef<((leave: boolean | Promise<boolean>) => void) | null>(null);

const ask = () => new Promise<boolean>((resolve) => (answer.value = resolve));
const warn = (event: Event) => event.preventDefault();

function settle(leave: boolean | Promise<boolean>) {
  answer.value?.(leave);
  answer.value = null;
}

watch(
  () => props.editing.dirty || props.editing.unsavedFiles,
  (unsaved, _, onCleanup) => {
    if (!unsaved) return;
    addEventListener("beforeunload", warn);
    onCleanup(() => removeEventListener("beforeunload", warn));
    onCleanup(guardLeaving(ask));
  },
  { immediate: true },
);
onUnmounted(() => settle(false));
</script>

<template>
  <ModalDialog v-if="answer" :title="t.leave" @close="settle(false)">
    <p>{{ editing.unsavedFiles ? t.leaveFiles : t.leaveText }}</p>
    <div class="actions">
      <button class="button" @click="settle(false)">{{ t.stay }}</button>
      <button class="button danger" @click="settle(true)">{{ t.leaveAnyway }}</button>
      <button v-if="!editing.unsavedFiles" class="button primary" @click="settle(editing.save())">
        {{ t.saveAndLeave }}
      </button>
    </div>
  </ModalDialog>
</template>

<script setup lang="ts">
import { onUnmounted, shallowRef, watch } from "vue";
import { guardLeaving } from "../shell/leaving";
import ModalDialog from "../ui/ModalDialog.vue";
import type { Editing } from "./editing";
import { t } from "./messages";

const props = defineProps<{ editing: Editing }>();
const answer = shallowRef<((leave: boolean) => void) | null>(null);

const ask = async () => (await props.editing.save()) || new Promise<boolean>((resolve) => (answer.value = resolve));
/** The browser keeps what is not saved, so a reload in the moment before a save needs no question. */
const warn = (event: Event) => props.editing.stuck && event.preventDefault();

function settle(leave: boolean) {
  answer.value?.(leave);
  answer.value = null;
}

watch(
  () => props.editing.dirty,
  (dirty, _, onCleanup) => dirty && onCleanup(guardLeaving(ask)),
  { immediate: true },
);
addEventListener("beforeunload", warn);
onUnmounted(() => {
  removeEventListener("beforeunload", warn);
  settle(false);
});
</script>

<template>
  <ModalDialog v-if="answer" :title="t.leave" @close="settle(false)">
    <p>{{ t.leaveText }}</p>
    <div class="actions">
      <button class="button" @click="settle(false)">{{ t.stay }}</button>
      <button class="button" @click="settle(true)">{{ t.leaveAnyway }}</button>
    </div>
  </ModalDialog>
</template>

<script setup lang="ts">
import ModalDialog from "../ui/ModalDialog.vue";
import type { Conflict, Editing } from "./editing";
import { t } from "./messages";
import DiffView from "./versions/DiffView.vue";

defineProps<{ conflict: Conflict; editing: Editing }>();
</script>

<template>
  <ModalDialog :title="t.conflict" class="wide" @close="conflict.settle(null)">
    <p>{{ t.conflictText }}</p>
    <DiffView :before="conflict.theirs.source" :after="editing.source" />
    <div class="actions">
      <button class="button" @click="conflict.settle(null)">{{ t.cancel }}</button>
      <button class="button" @click="conflict.settle('theirs')">{{ t.takeTheirs }}</button>
      <button class="button primary" @click="conflict.settle('mine')">{{ t.keepMine }}</button>
    </div>
  </ModalDialog>
</template>

<style scoped>
dialog.wide {
  width: 48rem;
}
.actions {
  flex-wrap: wrap;
}
</style>

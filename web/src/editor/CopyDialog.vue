<script setup lang="ts">
import { ref } from "vue";
import { linkToWorkflow } from "../shell/address";
import { replaceAddress } from "../shell/navigation";
import ConfirmDialog from "../ui/ConfirmDialog.vue";
import type { Editing } from "./editing";
import { t } from "./messages";

const props = defineProps<{ editing: Editing }>();
const name = ref(props.editing.name);

async function copy() {
  const chosen = name.value;
  await props.editing.rescue(chosen);
  if (chosen !== props.editing.name) replaceAddress(linkToWorkflow(chosen));
}
</script>

<template>
  <ConfirmDialog :title="t.saveCopy" :verb="t.saveCopy" :work="copy">
    <label>
      {{ t.copyName }}
      <input v-model.trim="name" class="field" autocomplete="off" autocapitalize="off" spellcheck="false" required />
    </label>
    <p class="muted">{{ t.copyText }}</p>
  </ConfirmDialog>
</template>

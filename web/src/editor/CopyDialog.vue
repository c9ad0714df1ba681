<script setup lang="ts">
import { linkToWorkflow } from "../shell/address";
import { replaceAddress } from "../shell/navigation";
import ConfirmDialog from "../ui/ConfirmDialog.vue";
import { useDraft } from "../ui/drafts";
import type { Editing } from "./editing";
import { t } from "./messages";

const props = defineProps<{ editing: Editing }>();
const name = useDraft(`copy.${props.editing.name}`, props.editing.name);

async function copy() {
  const chosen = name.value;
  await props.editing.rescue(chosen);
  name.drop();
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

<script setup lang="ts">
import { linkToWorkflow } from "../shell/address";
import { goTo } from "../shell/navigation";
import ConfirmDialog from "../ui/ConfirmDialog.vue";
import { useDraft } from "../ui/drafts";
import { library } from "./calls";
import { nameForCopy } from "./filter";
import { t } from "./messages";

const props = defineProps<{ copyOf?: string; taken: string[] }>();
const name = useDraft(`library.name.${props.copyOf ?? ""}`, props.copyOf ? nameForCopy(props.copyOf, props.taken) : "");

async function create() {
  const chosen = name.value;
  await library.create(chosen, props.copyOf);
  name.drop();
  goTo(linkToWorkflow(chosen));
}
</script>

<template>
  <ConfirmDialog :title="copyOf ? t.duplicateOf(copyOf) : t.new" :verb="copyOf ? t.duplicate : t.create" :work="create">
    <label for="workflow-name">{{ t.name }}</label>
    <input
      id="workflow-name"
      v-model.trim="name"
      class="field"
      aria-describedby="workflow-name-hint"
      autocomplete="off"
      autocapitalize="off"
      spellcheck="false"
      required
      @focus="($event.target as HTMLInputElement).select()"
    />
    <p id="workflow-name-hint" class="muted">{{ t.nameHint }}</p>
  </ConfirmDialog>
</template>

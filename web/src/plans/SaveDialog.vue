<script setup lang="ts">
import { useId } from "vue";
import { t as library } from "../library/messages";
import ConfirmDialog from "../ui/ConfirmDialog.vue";
import { useDraft } from "../ui/drafts";
import { type Candidate, type Plan, plans } from "./calls";
import { t } from "./messages";

const props = defineProps<{ plan: Plan; candidate: Candidate }>();
const emit = defineEmits<{ saved: [name: string] }>();
const id = useId();
const suggested = props.candidate.name + (props.candidate.name === props.candidate.based_on ? "-plan" : "");
const name = useDraft(`plan-name.${props.plan.plan_id}/${props.candidate.id}`, suggested);

async function save() {
  const chosen = name.value;
  await plans.save(props.plan.plan_id, props.candidate.id, chosen);
  name.drop();
  emit("saved", chosen);
}
</script>

<template>
  <ConfirmDialog :title="t.save" :verb="t.saveVerb" :work="save">
    <label :for="id">{{ library.name }}</label>
    <input
      :id
      v-model.trim="name"
      class="field"
      :aria-describedby="`${id}-hint`"
      autocomplete="off"
      autocapitalize="off"
      spellcheck="false"
      required
    />
    <p :id="`${id}-hint`" class="muted">{{ library.nameHint }}</p>
  </ConfirmDialog>
</template>

<script setup lang="ts">
import type { Schemas } from "../api/types";
import { optionLabel } from "../forms/labels";
import ModalDialog from "../ui/ModalDialog.vue";
import { t } from "./messages";

defineProps<{ templates: Schemas["AgentTemplate"][] }>();
defineEmits<{ choose: [template: string]; close: [] }>();
</script>

<template>
  <ModalDialog :title="t.chooseTemplate" @close="$emit('close')">
    <button v-for="{ name } in templates" :key="name" class="button template" @click="$emit('choose', name)">
      <strong>{{ optionLabel("template", name) }}</strong>
      <span class="muted">{{ t.purposes[name] }}</span>
    </button>
    <div class="actions">
      <button class="button" @click="$emit('close')">{{ t.cancel }}</button>
    </div>
  </ModalDialog>
</template>

<style scoped>
.template {
  display: grid;
  justify-content: start;
  gap: 0;
  width: 100%;
  margin-top: 0.4rem;
  padding-block: 0.5rem;
  font-weight: 400;
  text-align: start;
}
</style>

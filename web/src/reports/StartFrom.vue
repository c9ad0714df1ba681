<script setup lang="ts">
import { ref } from "vue";
import { t } from "./messages";
import StartFromDialog from "./StartFromDialog.vue";

defineProps<{ runId: string; names: string[] }>();
const open = ref(false);
</script>

<template>
  <button class="button quiet small" aria-haspopup="dialog" @click="open = true">{{ t.startFrom }}</button>
  <StartFromDialog v-if="open" :run-id :names @close="open = false" />
</template>

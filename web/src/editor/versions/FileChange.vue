<script setup lang="ts">
import type { ChangedFile } from "./calls";
import { t } from "./messages";

defineProps<{ file: ChangedFile }>();
</script>

<template>
  <code>{{ file.path }}</code>
  <span v-if="file.change === 'added'" class="badge ok">{{ t.added }}</span>
  <span v-if="file.change === 'removed'" class="badge error">{{ t.removed }}</span>
</template>

<script setup lang="ts">
import { h } from "vue";

defineProps<{ text?: string | null }>();
/** A message from the server is plain text, except that it puts commands and names between backticks. */
const Parts = ({ source }: { source: string }) =>
  source.split(/(?<!`)`([^`\n]+)`(?!`)/).map((part, index) => (index % 2 ? h("code", part) : part));
</script>

<template>
  <Parts :source="text ?? ''" />
</template>

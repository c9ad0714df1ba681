<script setup lang="ts">
import { computed } from "vue";
import type { Request } from "../api/types";
import { language } from "../i18n";
import { t } from "./messages";
import { awaited, isMe, mayApprove } from "./rights";

const props = defineProps<{ request: Request }>();
const listed = (names: string[], all: boolean) =>
  new Intl.ListFormat(language.value, { type: all ? "conjunction" : "disjunction" }).format(names);

const sentences = computed(() => {
  const { approved_by, barred, quorum } = props.request;
  const others = awaited(props.request);
  const missing = quorum - approved_by.length;
  const waits = others.length ? t.waitsFor(listed(others, others.length <= missing)) : t.waitsForAnyone;
  return [
    isMe(barred) && t.barred,
    approved_by.length && t.approvedBy(listed(approved_by, true)),
    !mayApprove(props.request) && waits,
  ].filter(Boolean);
});
</script>

<template>
  <div v-if="request.quorum > 1 || sentences.length" class="muted" role="status">
    <span v-if="request.quorum > 1" class="badge">{{ t.quorum(request.approved_by.length, request.quorum) }}</span>
    {{ sentences.join(" ") }}
  </div>
</template>

<style scoped>
div {
  font-size: 0.875rem;
}
</style>

<script setup lang="ts">
import type { EventOf } from "../api/types";
import { useFetched } from "../ui/fetched";
import { changesOf, ofEvent } from "./api";
import ChangeSet from "./ChangeSet.vue";
import FetchState from "../ui/FetchState.vue";

const props = defineProps<{ event: EventOf<"files_changed" | "files_undone"> }>();
const source = () => ofEvent(props.event.conversation_id, props.event.seq);
const fetched = useFetched(
  () => changesOf(source()),
  () => props.event.seq,
);
</script>

<template>
  <FetchState :of="fetched" />
  <ChangeSet v-if="fetched.value" :changes="fetched.value" :source="source()" :first="12" :room="120" plain />
</template>

<script setup lang="ts">
import { useFetched } from "../ui/fetched";
import { changesOf, isEmpty, ofRequest } from "./api";
import ChangeSet from "./ChangeSet.vue";
import FetchState from "../ui/FetchState.vue";
import { t } from "./messages";

const props = defineProps<{ requestId: string }>();
const fetched = useFetched(
  () => changesOf(ofRequest(props.requestId)),
  () => props.requestId,
);
</script>

<template>
  <div role="group" :aria-label="t.toSign">
    <FetchState :of="fetched" />
    <p v-if="fetched.value && isEmpty(fetched.value)" class="muted">{{ t.noFiles }}</p>
    <ChangeSet
      v-else-if="fetched.value"
      :changes="fetched.value"
      :source="ofRequest(requestId)"
      :first="25"
      :room="300"
      signed
    />
  </div>
</template>

<style scoped>
.muted {
  margin: 0;
  font-size: 0.875rem;
}
</style>

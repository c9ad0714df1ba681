<script setup lang="ts">
import type { Schemas } from "../api/types";
import { timeOf } from "../i18n";
import { useFetched } from "../ui/fetched";
import FetchProblem from "../ui/FetchProblem.vue";
import LoadingPart from "../ui/LoadingPart.vue";
import ModalDialog from "../ui/ModalDialog.vue";
import EventFold from "../workflow/EventFold.vue";
import { agentsApi } from "./api";
import { t } from "./messages";

const props = defineProps<{ name: string; dirty: boolean }>();
defineEmits<{ close: []; choose: [earlier: Schemas["EarlierAgent"]] }>();
const history = useFetched(() => agentsApi.history(props.name));
</script>

<template>
  <ModalDialog :title="t.historyOf(name)" wide @close="$emit('close')">
    <FetchProblem :of="history" />
    <LoadingPart v-if="history.pending" />
    <EventFold
      v-for="(earlier, index) in history.value"
      :key="index"
      :label="earlier.version ? t.versions(earlier.version, earlier.version) : t.replacedFile"
      :subject="timeOf(earlier.at * 1000)"
    >
      <pre class="code" tabindex="0">{{ earlier.source }}</pre>
      <button class="button small" @click="$emit('choose', earlier)">{{ t.putInForm }}</button>
    </EventFold>
    <p v-if="history.value?.length === 0" class="muted">{{ t.noHistory }}</p>
    <p v-else-if="dirty" class="muted">{{ t.mineIsKept }}</p>
    <div class="actions">
      <button class="button" @click="$emit('close')">{{ t.cancel }}</button>
    </div>
  </ModalDialog>
</template>

<style scoped>
.small {
  justify-self: start;
  margin-top: 0.4rem;
}
</style>

<script setup lang="ts">
import { toRef, watch } from "vue";
import { useAttempt } from "../ui/attempt";
import { useFetched } from "../ui/fetched";
import FetchProblem from "../ui/FetchProblem.vue";
import ModalDialog from "../ui/ModalDialog.vue";
import ServerText from "../ui/ServerText.vue";
import { vSteady } from "../ui/steady";
import type { Editing } from "./editing";
import { t } from "./messages";
import ChangedFiles from "./versions/ChangedFiles.vue";

const props = defineProps<{ editing: Editing }>();
const open = toRef(props.editing, "resolving");
const overlap = useFetched(() => props.editing.overlap());
const attempt = useAttempt();

/** Another conflict may follow this one, or have taken its place. */
const choose = (winner: "mine" | "theirs") =>
  attempt.run(() => props.editing.resolve(overlap.value!, winner).finally(overlap.refresh));

watch(
  () => overlap.value,
  (found) => (open.value = found?.files.length !== 0),
);
</script>

<template>
  <ModalDialog :title="t.conflict" wide @close="open = false">
    <p>{{ t.conflictText }} {{ editing.inLibrary ? t.loserKept : t.loserUndone }}</p>
    <FetchProblem :of="overlap" />
    <ChangedFiles v-if="overlap.value" :files="overlap.value.files" />
    <p v-if="attempt.problem" class="note error" role="alert"><ServerText :text="attempt.problem" /></p>
    <div class="actions">
      <button class="button" @click="open = false">{{ t.cancel }}</button>
      <button v-steady class="button" :disabled="!overlap.value" @click="choose('theirs')">{{ t.takeTheirs }}</button>
      <button v-steady class="button primary" :disabled="!overlap.value" @click="choose('mine')">
        {{ t.keepMine }}
      </button>
    </div>
  </ModalDialog>
</template>

<style scoped>
.error {
  margin-top: 0.75rem;
}
</style>

<script setup lang="ts">
import { computed } from "vue";
import { useAttempt } from "../ui/attempt";
import { useFetched } from "../ui/fetched";
import FetchProblem from "../ui/FetchProblem.vue";
import ModalDialog from "../ui/ModalDialog.vue";
import ServerText from "../ui/ServerText.vue";
import { vSteady } from "../ui/steady";
import type { Editing } from "./editing";
import { t } from "./messages";
import SaveNotes from "./SaveNotes.vue";
import { compare, type Side } from "./versions/calls";
import ChangedFiles from "./versions/ChangedFiles.vue";

/**
 * Lists what putting `to` in the place of `from` changes. `work` gets the hash that the list was made for, so the
 * server refuses if the list is out of date. A new one is then shown.
 */
const props = defineProps<{
  editing: Editing;
  title: string;
  verb: string;
  from: Side;
  to: Side;
  work: (hash: string) => Promise<unknown>;
  danger?: boolean;
  blocked?: boolean;
}>();
const emit = defineEmits<{ close: [] }>();
const attempt = useAttempt();
const listed = useFetched(
  async () => {
    const { editing, from, to } = props;
    if (!(await editing.save())) return null;
    return { hash: editing.saved.hash, files: await compare(editing.name, from, to) };
  },
  () => [props.editing.stuck, props.editing.resolving].join(),
);
const ready = computed(() => listed.value && !listed.pending && !listed.problem && !props.blocked);

async function confirm() {
  const { editing, work } = props;
  try {
    editing.arrived = [];
    await work(listed.value!.hash);
    emit("close");
  } catch (error) {
    await listed.refresh();
    throw error;
  }
}
</script>

<template>
  <ModalDialog :title wide @close="$emit('close')">
    <SaveNotes :editing />
    <form @submit.prevent="ready && attempt.run(confirm)">
      <slot />
      <FetchProblem :of="listed" />
      <section v-if="listed.value" :aria-label="t.whatChanges" tabindex="0">
        <ChangedFiles :files="listed.value.files" />
      </section>
      <p v-else-if="listed.pending" class="muted" role="status">{{ t.loading }}</p>
      <p v-if="attempt.problem" class="note error" role="alert"><ServerText :text="attempt.problem" /></p>
      <div class="actions">
        <button type="button" class="button" @click="$emit('close')">{{ t.cancel }}</button>
        <button v-steady class="button" :class="danger ? 'danger' : 'primary'" :disabled="!ready">
          <span v-if="attempt.pending" class="spinner" />{{ verb }}
        </button>
      </div>
    </form>
  </ModalDialog>
</template>

<style scoped>
form {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.75rem;
}
p,
:slotted(p) {
  margin: 0;
}
.notes :deep(.note) {
  margin-bottom: 0.75rem;
}
section {
  max-height: 45dvh;
  overflow-y: auto;
}
form .actions {
  margin-top: 0.5rem;
}
</style>

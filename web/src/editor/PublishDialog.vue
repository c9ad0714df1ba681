<script setup lang="ts">
import { computed, ref, watch } from "vue";
import { useAttempt } from "../ui/attempt";
import ModalDialog from "../ui/ModalDialog.vue";
import ServerText from "../ui/ServerText.vue";
import { documents } from "./documents";
import type { Editing } from "./editing";
import { t } from "./messages";
import DiffView from "./versions/DiffView.vue";

const props = defineProps<{ editing: Editing }>();
const emit = defineEmits<{ close: [] }>();
const note = ref("");
const attempt = useAttempt();
const errors = computed(() => props.editing.problems.filter((it) => it.level === "error"));
const stale = computed(() => props.editing.saved.stale);
const onDisk = ref<string | null>(null);

void props.editing.catchUp();
watch(
  stale,
  async () => {
    // Without the diff, the warning still stands.
    if (stale.value) onDisk.value = (await documents.published(props.editing.name).catch(() => null))?.source ?? null;
  },
  { immediate: true },
);

function publish() {
  const { editing } = props;
  // Read before saving, which may be what finds it stale: nothing is overwritten unseen.
  const overwrite = stale.value;
  void attempt.run(async () => {
    try {
      await editing.change((hash) => documents.publish(editing.name, { hash, note: note.value.trim(), overwrite }));
      emit("close");
    } catch (error) {
      // If it has just turned out to be stale, the warning says all there is to say.
      if (stale.value === overwrite) throw error;
    }
  });
}
</script>

<template>
  <ModalDialog :title="t.publishTitle(editing.name)" :class="{ wide: stale }" @close="$emit('close')">
    <form @submit.prevent="publish">
      <template v-if="errors.length">
        <p>{{ t.blocked }}</p>
        <ul class="note error" tabindex="0">
          <li v-for="(error, index) in errors" :key="index"><ServerText :text="error.message" /></li>
        </ul>
      </template>
      <template v-else>
        <p>{{ t.publishText }}</p>
        <label>{{ t.note }}<input v-model="note" class="field" maxlength="200" /></label>
        <p v-if="editing.unsavedFiles" class="note warn">{{ t.filesLeftOut }}</p>
        <template v-if="stale">
          <p class="note warn" role="alert">{{ t.stale }} {{ t.staleText }}</p>
          <DiffView v-if="onDisk !== null" :before="onDisk" :after="editing.source" />
        </template>
        <p v-if="attempt.problem" class="note error" role="alert"><ServerText :text="attempt.problem" /></p>
      </template>
      <div class="actions">
        <button type="button" class="button" @click="$emit('close')">{{ t.cancel }}</button>
        <button class="button primary" :disabled="errors.length > 0 || attempt.pending">
          {{ stale ? t.overwrite : t.publish }}
        </button>
      </div>
    </form>
  </ModalDialog>
</template>

<style scoped>
dialog.wide {
  width: 48rem;
}
form {
  display: grid;
  gap: 0.75rem;
}
p {
  margin: 0;
}
ul.note {
  max-height: 14rem;
  padding-left: 1.75rem;
  overflow-y: auto;
}
</style>

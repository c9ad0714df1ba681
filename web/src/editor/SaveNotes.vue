<script setup lang="ts">
import { ref, toRef } from "vue";
import ServerText from "../ui/ServerText.vue";
import CopyDialog from "./CopyDialog.vue";
import { type Editing, named } from "./editing";
import { t } from "./messages";

const props = defineProps<{ editing: Editing }>();
const resolving = toRef(props.editing, "resolving");
const arrived = toRef(props.editing, "arrived");
const copying = ref(false);
</script>

<template>
  <div class="notes">
    <p v-if="editing.gone" class="note error" role="alert">
      {{ t.gone }}
      <button type="button" class="button small" @click="copying = true">{{ t.saveCopy }}</button>
    </p>
    <p v-else-if="editing.trouble" class="note error" role="alert">
      <ServerText :text="t.trouble(editing.trouble)" />
      <button type="button" class="button small" @click="editing.save()">{{ t.retry }}</button>
    </p>
    <p v-else-if="editing.conflicted" class="note warn" role="alert">
      {{ editing.overlaps ? t.overlaps : t.stale }}
      <button type="button" class="button small" @click="resolving = true">{{ t.compare }}</button>
    </p>
    <p v-if="arrived.length" class="note" role="status">
      <ServerText :text="t.arrived(named(arrived))" />
      <button type="button" class="button small" @click="arrived = []">{{ t.dismiss }}</button>
    </p>
    <CopyDialog v-if="copying" :editing @close="copying = false" />
  </div>
</template>

<style scoped>
.notes {
  display: contents;
}
.note {
  margin: 0;
}
.note .button {
  margin-left: 0.5rem;
}
</style>

<script setup lang="ts">
import { computed, ref } from "vue";
import BreakageList from "../library/BreakageList.vue";
import ServerText from "../ui/ServerText.vue";
import { documents } from "./documents";
import type { Editing } from "./editing";
import { t } from "./messages";
import ReplaceDialog from "./ReplaceDialog.vue";

const props = defineProps<{ editing: Editing }>();
const note = ref("");
const checking = ref(true);
const errors = computed(() => props.editing.problems.filter((it) => it.level === "error"));

const publish = (hash: string) =>
  props.editing.change(() => documents.publish(props.editing.name, { hash, note: note.value.trim() }));
</script>

<template>
  <ReplaceDialog
    :editing
    :title="t.publishTitle(editing.name)"
    :verb="t.publish"
    from="published"
    to="draft"
    :work="publish"
    :blocked="errors.length > 0 || checking || editing.conflicted"
  >
    <template v-if="errors.length">
      <p>{{ t.blocked }}</p>
      <ul class="note error" tabindex="0">
        <li v-for="(error, index) in errors" :key="index"><ServerText :text="error.message" /></li>
      </ul>
    </template>
    <template v-else>
      <p>{{ t.publishText }}</p>
      <BreakageList v-model:pending="checking" :workflow="editing.name" :source="editing.source" />
      <label>{{ t.note }}<input v-model="note" class="field" maxlength="200" /></label>
    </template>
  </ReplaceDialog>
</template>

<style scoped>
ul.note {
  max-height: 14rem;
  padding-left: 1.75rem;
  overflow-y: auto;
}
</style>

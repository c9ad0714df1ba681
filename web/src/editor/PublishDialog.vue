<script setup lang="ts">
import { computed, ref } from "vue";
import BreakageList from "../library/BreakageList.vue";
import { useDraft } from "../ui/drafts";
import ServerText from "../ui/ServerText.vue";
import { documents } from "./documents";
import type { Editing } from "./editing";
import { t } from "./messages";
import ReplaceDialog from "./ReplaceDialog.vue";

const props = defineProps<{ editing: Editing }>();
const note = useDraft(`publish.${props.editing.name}`, "");
const checking = ref(true);
const errors = computed(() => props.editing.problems.filter((it) => it.level === "error"));
const listed = computed(() => (errors.value.length ? errors.value : props.editing.problems));

async function publish(hash: string) {
  await props.editing.change(() => documents.publish(props.editing.name, { hash, note: note.value.trim() }));
  note.drop();
}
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
    <p>{{ errors.length ? t.blocked : t.publishText }}</p>
    <div v-if="listed.length" class="note problems" :class="errors.length ? 'error' : 'warn'" role="alert" tabindex="0">
      <strong>{{ (errors.length ? t.errors : t.warnings)(listed.length) }}</strong>
      <ul>
        <li v-for="(problem, index) in listed" :key="index"><ServerText :text="problem.message" /></li>
      </ul>
    </div>
    <template v-if="!errors.length">
      <BreakageList v-model:pending="checking" :workflow="editing.name" :source="editing.source" />
      <label>{{ t.note }}<input v-model="note" class="field" maxlength="200" autofocus /></label>
    </template>
  </ReplaceDialog>
</template>

<style scoped>
.problems {
  max-height: 11rem;
  overflow-y: auto;
}
ul {
  margin: 0;
  padding-inline-start: 1.1rem;
}
</style>

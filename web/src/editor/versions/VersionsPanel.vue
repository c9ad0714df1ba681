<script setup lang="ts">
import { computed, ref, useTemplateRef } from "vue";
import { timeOf } from "../../i18n";
import ConfirmDialog from "../../ui/ConfirmDialog.vue";
import { useFetched } from "../../ui/fetched";
import FetchProblem from "../../ui/FetchProblem.vue";
import MoreButton from "../../ui/MoreButton.vue";
import ServerText from "../../ui/ServerText.vue";
import type { Editing } from "../editing";
import { restore, type Side, versionsOf } from "./calls";
import { t } from "./messages";
import VersionComparison from "./VersionComparison.vue";

const props = defineProps<{ editing: Editing }>();
const saved = computed(() => props.editing.saved);
const listed = useFetched(
  () => versionsOf(props.editing.name),
  () => [saved.value.hash, saved.value.version].join(),
);
const versions = computed(() => listed.value ?? []);
const shown = ref(5);
const restoring = ref<number | null>(null);
const heading = useTemplateRef("heading");

/** Until a choice is made: what publishing would change or, with no draft, what the last version changed. */
const chosen = ref<[Side, Side] | null>(null);
const sides = computed((): [Side, Side] => {
  const [last, previous] = versions.value;
  if (chosen.value) return chosen.value;
  if (!saved.value.published) return [last?.number ?? "draft", "draft"];
  if (saved.value.draft || !last) return ["published", "draft"];
  if (saved.value.version === null) return [last.number, "published"];
  return previous ? [previous.number, last.number] : ["published", "draft"];
});

function compareWithDraft(number: number) {
  chosen.value = [number, "draft"];
  heading.value?.focus();
}

async function restoreVersion(number: number) {
  await props.editing.change((hash) => restore(props.editing.name, number, hash));
  chosen.value = null;
}
</script>

<template>
  <div class="versions">
    <FetchProblem :of="listed" />
    <p v-if="!listed.value && !listed.problem" class="muted" role="status">{{ t.loading }}</p>
    <p v-else-if="listed.value && !versions.length" class="muted">{{ t.none }}</p>
    <template v-if="versions[0]">
      <p v-if="saved.published && saved.version === null && saved.origin !== 'built-in'" class="note">
        {{ t.editedOnDisk }}
      </p>
      <ol :aria-label="t.versions">
        <li v-for="{ number, at, by, note } in versions.slice(0, shown)" :key="number">
          <div class="line">
            <strong>{{ t.version(number) }}</strong>
            <span v-if="number === saved.version" class="badge ok">{{ t.sides.published }}</span>
          </div>
          <p v-if="note">{{ note }}</p>
          <p class="muted">{{ timeOf(at * 1000) }} · {{ by ?? t.onDisk }}</p>
          <div class="line" role="group" :aria-label="t.version(number)">
            <button class="button small" @click="compareWithDraft(number)">{{ t.compare }}</button>
            <button class="button small" @click="restoring = number">{{ t.restore }}</button>
          </div>
        </li>
      </ol>
      <MoreButton v-model="shown" :total="versions.length" />
      <p class="note"><ServerText :text="t.howToRun(`${editing.name}@${versions[0].number}`)" /></p>
    </template>
    <template v-if="listed.value && (saved.published || versions.length)">
      <h2 ref="heading" tabindex="-1">{{ t.changes }}</h2>
      <VersionComparison
        :editing
        :versions
        :from="sides[0]"
        :to="sides[1]"
        @update:from="chosen = [$event, sides[1]]"
        @update:to="chosen = [sides[0], $event]"
      />
    </template>
    <ConfirmDialog
      v-if="restoring !== null"
      :title="t.restoreTitle(restoring)"
      :verb="t.restore"
      :work="() => restoreVersion(restoring!)"
      @close="restoring = null"
    >
      <p class="muted">{{ t.restoreHint }}</p>
      <p v-if="saved.draft || editing.dirty" class="note warn">{{ t.replacesDraft }}</p>
    </ConfirmDialog>
  </div>
</template>

<style scoped>
.versions {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  align-content: start;
  gap: 0.75rem;
  padding: 0.75rem 1rem 1rem;
  font-size: 0.875rem;
  overflow-wrap: anywhere;
}
ol,
p {
  margin: 0;
}
ol {
  padding: 0;
  list-style: none;
}
li + li {
  margin-top: 0.5rem;
  padding-top: 0.5rem;
  border-top: 1px solid var(--border);
}
.line {
  display: flex;
  flex-wrap: wrap;
  align-items: center;
  gap: 0.35rem;
}
[role="group"] {
  margin-top: 0.25rem;
}
h2 {
  margin: 0.5rem 0 0;
  font-size: 0.9375rem;
}
</style>

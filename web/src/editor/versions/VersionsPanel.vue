<script setup lang="ts">
import { computed, ref, useTemplateRef } from "vue";
import { timeOf } from "../../i18n";
import { useFetched } from "../../ui/fetched";
import FetchProblem from "../../ui/FetchProblem.vue";
import MoreButton from "../../ui/MoreButton.vue";
import ServerText from "../../ui/ServerText.vue";
import type { Editing } from "../editing";
import ReplaceDialog from "../ReplaceDialog.vue";
import { restore, type Side, versionsOf } from "./calls";
import { t } from "./messages";
import VersionComparison from "./VersionComparison.vue";

const props = defineProps<{ editing: Editing }>();
const saved = computed(() => props.editing.saved);
const listed = useFetched(
  () => versionsOf(props.editing.name),
  () => saved.value,
);
const versions = computed(() => listed.value?.versions ?? []);
const replaced = computed(() => listed.value?.replaced ?? []);
const labels = computed(
  () =>
    new Map<Side, string>([
      ["draft", t.sides.draft],
      ...(saved.value.published ? [["published", t.sides.published] as const] : []),
      ...versions.value.map(({ number }) => [number, t.version(number)] as const),
      ...replaced.value.map(({ hash, reason, at }) => [hash, `${t.reasons[reason]}, ${timeOf(at * 1000)}`] as const),
    ]),
);
const shown = ref(5);
const shownReplaced = ref(3);
const restoring = ref<Side | null>(null);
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

function compareWithDraft(side: Side) {
  chosen.value = [side, "draft"];
  heading.value?.focus();
}

async function restoreChosen(hash: string) {
  await props.editing.change(() => restore(props.editing.name, restoring.value!, hash));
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
    <template v-if="replaced.length">
      <h2>{{ t.replaced }}</h2>
      <ol :aria-label="t.replaced">
        <li v-for="{ hash, at, reason, paths } in replaced.slice(0, shownReplaced)" :key="hash">
          <strong>{{ t.reasons[reason] }}</strong>
          <p class="muted clipped" :title="paths.join(', ')">{{ timeOf(at * 1000) }} · {{ paths.join(", ") }}</p>
          <div class="line" role="group" :aria-label="labels.get(hash)">
            <button class="button small" @click="compareWithDraft(hash)">{{ t.compare }}</button>
            <button class="button small" @click="restoring = hash">{{ t.restore }}</button>
          </div>
        </li>
      </ol>
      <MoreButton v-model="shownReplaced" :total="replaced.length" />
    </template>
    <template v-if="listed.value && labels.size > 1">
      <h2 ref="heading" tabindex="-1">{{ t.changes }}</h2>
      <VersionComparison
        :editing
        :sides="labels"
        :from="sides[0]"
        :to="sides[1]"
        @update:from="chosen = [$event, sides[1]]"
        @update:to="chosen = [sides[0], $event]"
      />
    </template>
    <ReplaceDialog
      v-if="restoring !== null"
      :editing
      :title="t.restoreTitle(labels.get(restoring) ?? '')"
      :verb="t.restore"
      from="draft"
      :to="restoring"
      :work="restoreChosen"
      @close="restoring = null"
    >
      <p>{{ t.restoreHint }} {{ saved.draft ? t.draftKept : "" }}</p>
    </ReplaceDialog>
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

<script setup lang="ts">
import { computed, onUnmounted, ref, shallowRef, useTemplateRef } from "vue";
import DraftChanges from "../editor/versions/DraftChanges.vue";
import { linkToWorkflow } from "../shell/address";
import { goTo } from "../shell/navigation";
import AppIcon from "../ui/AppIcon.vue";
import { useAttempt } from "../ui/attempt";
import ConfirmDialog from "../ui/ConfirmDialog.vue";
import { useFetched } from "../ui/fetched";
import FetchProblem from "../ui/FetchProblem.vue";
import { lazyDialog } from "../ui/lazy";
import LoadingPart from "../ui/LoadingPart.vue";
import ServerText from "../ui/ServerText.vue";
import BrokenWorkflows from "./BrokenWorkflows.vue";
import { type Broken, type Entry, library } from "./calls";
import { matches, noFilter } from "./filter";
import LibraryFilter from "./LibraryFilter.vue";
import { t } from "./messages";
import NameDialog from "./NameDialog.vue";
import WorkflowCard from "./WorkflowCard.vue";

const ImportDialog = lazyDialog(() => import("../bundles/ImportDialog.vue"));

const listed = useFetched(library.entries);
const entries = computed(() => listed.value);
const filter = ref(noFilter());
const found = computed(() => entries.value?.filter((entry) => matches(entry, filter.value)) ?? []);
const naming = ref<{ copyOf?: string } | null>(null);
const deleting = shallowRef<(Entry & { broken: Broken[] }) | null>(null);
const checking = useAttempt();
const importing = ref(false);
const count = useTemplateRef("count");

const askToDelete = (entry: Entry) =>
  checking.run(async () => (deleting.value = { ...entry, broken: await library.breakage(entry.name, null) }));

async function remove({ name }: Entry) {
  await library.remove(name);
  deleting.value = null;
  await listed.refresh();
  // The button that had the focus went with its card.
  count.value?.focus({ preventScroll: true });
}

const open = (name: string) => goTo(linkToWorkflow(name));

// Files are edited in other windows too.
addEventListener("focus", listed.refresh);
onUnmounted(() => removeEventListener("focus", listed.refresh));
</script>

<template>
  <div class="wide-page">
    <div class="top">
      <p ref="count" class="muted" role="status" tabindex="-1">
        {{ entries && t.count(found.length, entries.length) }}
      </p>
      <button class="button" @click="importing = true">{{ t.import }}</button>
      <button class="button primary" @click="naming = {}"><AppIcon name="plus" />{{ t.new }}</button>
    </div>
    <FetchProblem :of="listed" />
    <p v-if="checking.problem" class="note error" role="alert"><ServerText :text="checking.problem" /></p>
    <template v-if="entries">
      <LibraryFilter v-model="filter" :entries />
      <ul v-if="found.length" :aria-label="t.workflows">
        <WorkflowCard
          v-for="entry in found"
          :key="entry.name"
          :entry
          @duplicate="naming = { copyOf: entry.name }"
          @delete="askToDelete(entry)"
        />
      </ul>
      <div v-else class="centered">
        <h2>{{ t.noMatch }}</h2>
        <button class="button" @click="filter = noFilter()">{{ t.clear }}</button>
      </div>
    </template>
    <LoadingPart v-else-if="!listed.problem" />
    <NameDialog
      v-if="naming"
      :copy-of="naming.copyOf"
      :taken="entries?.map((entry) => entry.name) ?? []"
      @close="naming = null"
    />
    <ConfirmDialog
      v-if="deleting"
      :title="t.deleteTitle(deleting.name)"
      :verb="t.delete"
      :work="() => remove(deleting!)"
      danger
      @close="deleting = null"
    >
      <BrokenWorkflows :workflows="deleting.broken" />
      <DraftChanges :name="deleting.name" />
      <p class="muted">{{ t.deleteHint }}</p>
      <p v-if="deleting.source === 'workspace'" class="note warn">{{ t.deleteFromWorkspace }}</p>
    </ConfirmDialog>
    <ImportDialog v-if="importing" @close="importing = false" @imported="open" />
  </div>
</template>

<style scoped>
.top {
  display: flex;
  flex-wrap: wrap;
  align-items: center;
  gap: 0.5rem;
}
.top > :first-child {
  flex: 1 1 auto;
  margin: 0;
  outline: none;
}
ul {
  display: grid;
  grid-template-columns: repeat(auto-fill, minmax(min(20rem, 100%), 1fr));
  gap: 0.75rem;
  margin: 0;
  padding: 0;
  list-style: none;
}
h2 {
  font-size: 1.1rem;
}
</style>

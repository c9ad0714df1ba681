<script setup lang="ts">
import { computed, ref } from "vue";
import ExportButton from "../bundles/ExportButton.vue";
import { LIBRARY } from "../shell/address";
import { replaceAddress } from "../shell/navigation";
import LineIcon from "../ui/LineIcon.vue";
import { documents } from "./documents";
import type { Editing } from "./editing";
import { t } from "./messages";
import PublishDialog from "./PublishDialog.vue";
import ReplaceDialog from "./ReplaceDialog.vue";

const props = defineProps<{ editing: Editing }>();
const source = defineModel<boolean>("source", { required: true });
const asking = ref<"publish" | "discard" | null>(null);
const state = computed(() => {
  const { dirty, stuck, gone, saved } = props.editing;
  if (gone || stuck) return { text: t.unsaved, tone: "warn" };
  if (dirty) return { text: t.saving, tone: "" };
  if (!props.editing.inLibrary) return { text: t.saved, tone: "" };
  if (saved.draft) return { text: saved.published ? t.draft : t.neverPublished, tone: "" };
  return { text: t.published(saved.version), tone: "ok" };
});
/** A file that was edited on disk runs as it is, and can still be made a version. */
const publishable = computed(() => {
  const { dirty, saved } = props.editing;
  return dirty || saved.draft || (saved.version === null && saved.origin !== "built-in");
});

async function discard(hash: string) {
  const { editing } = props;
  await editing.change(() => documents.discard(editing.name, hash));
  if (editing.gone) replaceAddress(LIBRARY);
}
</script>

<template>
  <div class="bar">
    <slot name="title"
      ><span class="badge">{{ t.origins[editing.saved.origin] }}</span></slot
    >
    <span class="badge state" :class="state.tone" role="status">{{ state.text }}</span>
    <span class="gap" />
    <button
      class="button quiet small icon"
      :aria-label="t.undo"
      :title="t.undo"
      :disabled="!editing.canUndo"
      @click="editing.undo()"
    >
      <LineIcon path="M9 5L4 10l5 5M4 10h11a4.5 4.5 0 0 1 0 9h-3" />
    </button>
    <button
      class="button quiet small icon"
      :aria-label="t.redo"
      :title="t.redo"
      :disabled="!editing.canRedo"
      @click="editing.redo()"
    >
      <LineIcon path="M15 5l5 5-5 5M20 10H9a4.5 4.5 0 0 0 0 9h3" />
    </button>
    <button class="button quiet small" :aria-pressed="source" @click="source = !source">
      <LineIcon path="M8 7l-5 5 5 5M16 7l5 5-5 5" />{{ t.source }}
    </button>
    <ExportButton v-if="editing.inLibrary" :name="editing.name" :prepare="() => editing.save()" />
    <!-- It is always there, so that a save moves no button from under the pointer. -->
    <button
      v-if="editing.inLibrary"
      class="button quiet small"
      :disabled="!editing.saved.draft"
      @click="asking = 'discard'"
    >
      {{ t.discard }}
    </button>
    <slot name="finish"
      ><button class="button primary small" :disabled="!publishable" @click="asking = 'publish'">
        {{ t.publish }}
      </button></slot
    >
    <PublishDialog v-if="asking === 'publish'" :editing @close="asking = null" />
    <ReplaceDialog
      v-if="asking === 'discard'"
      :editing
      :title="t.discardTitle"
      :verb="t.discard"
      from="draft"
      to="published"
      :work="discard"
      danger
      @close="asking = null"
    >
      <p>{{ editing.saved.published ? t.discardText : t.discardAll }}</p>
    </ReplaceDialog>
  </div>
</template>

<style scoped>
.bar {
  display: flex;
  flex-wrap: wrap;
  align-items: center;
  gap: 0.35rem;
  padding: 0 0.75rem 0.5rem;
}
.gap {
  flex: 1;
}
.button[aria-pressed="true"] {
  background: var(--accent-soft);
  color: var(--accent);
}
</style>

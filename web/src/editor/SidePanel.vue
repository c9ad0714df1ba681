<script setup lang="ts">
import { nextTick, reactive, ref, useId, useTemplateRef } from "vue";
import type { Lit } from "../canvas/types";
import { useDraft } from "../ui/drafts";
import type { Editing } from "./editing";
import { t } from "./messages";
import { FolderPanel, InspectorPanel, TrialPanel, VersionsPanel } from "./panels";

const TABS = ["inspector", "trial", "files", "versions"] as const;
type Tab = (typeof TABS)[number];

const props = defineProps<{ editing: Editing }>();
const tabs = props.editing.inLibrary ? TABS : TABS.slice(0, 1);
const lit = defineModel<Lit | null>("lit", { required: true });
const id = useId();
const root = useTemplateRef("root");
/** An editor that was left on a trial opens on it again. */
const trying = useDraft(`trying.${props.editing.name}`, false);
const current = ref<Tab>(trying.value && tabs.includes("trial") ? "trial" : "inspector");
/** A panel stays mounted once it has been shown, so that it keeps its state. */
const opened = reactive(new Set<Tab>(["inspector", current.value]));

function open(tab: Tab) {
  opened.add((current.value = tab));
  trying.value = tab === "trial";
}

async function focus(selector: string) {
  await nextTick();
  root.value?.querySelector<HTMLElement>(selector)?.focus();
}

function turn(step: number) {
  open(tabs.at((tabs.indexOf(current.value) + step) % tabs.length)!);
  void focus("[role=tab][aria-selected=true]");
}

function showInspector(focused = false) {
  open("inspector");
  if (focused) void focus("[role=tabpanel] :is(input, textarea, select)");
}

defineExpose({ showInspector });
</script>

<template>
  <div ref="root" class="panels">
    <div role="tablist" :aria-label="t.panels" @keydown.left.prevent="turn(-1)" @keydown.right.prevent="turn(1)">
      <button
        v-for="tab in tabs"
        :id="`${id}-${tab}`"
        :key="tab"
        role="tab"
        :aria-selected="tab === current"
        :aria-controls="`${id}-${tab}-panel`"
        :tabindex="tab === current ? 0 : -1"
        @click="open(tab)"
      >
        {{ t.tabs[tab] }}
      </button>
    </div>
    <div
      v-for="tab in tabs"
      v-show="tab === current"
      :id="`${id}-${tab}-panel`"
      :key="tab"
      role="tabpanel"
      :aria-labelledby="`${id}-${tab}`"
    >
      <template v-if="opened.has(tab)">
        <InspectorPanel v-if="tab === 'inspector'" :editing />
        <TrialPanel v-else-if="tab === 'trial'" v-model:lit="lit" :editing />
        <FolderPanel v-else-if="tab === 'files'" :editing />
        <VersionsPanel v-else :editing />
      </template>
    </div>
  </div>
</template>

<style scoped>
.panels {
  display: flex;
  flex-direction: column;
  min-height: 0;
}
[role="tablist"] {
  display: flex;
  border-bottom: 1px solid var(--border);
}
[role="tab"] {
  flex: 1;
  padding: 0.45rem 0.25rem;
  border: 0;
  border-bottom: 2px solid transparent;
  outline-offset: -2px;
  background: none;
  color: var(--muted);
  font-size: 0.875rem;
  font-weight: 500;
  cursor: pointer;
}
[aria-selected="true"] {
  border-color: var(--accent);
  color: var(--text);
}
[role="tabpanel"] {
  position: relative;
  flex: 1;
  min-height: 0;
  overflow-y: auto;
}
</style>

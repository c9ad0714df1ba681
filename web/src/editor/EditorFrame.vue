<script setup lang="ts">
import { computed, nextTick, onUnmounted, ref, shallowRef, useTemplateRef, watch } from "vue";
import StagePalette from "../canvas/StagePalette.vue";
import type { Lit, Problem } from "../canvas/types";
import WorkflowCanvas from "../canvas/WorkflowCanvas.vue";
import SchemaGate from "../forms/SchemaGate.vue";
import { inFormWords } from "../forms/wording";
import ServerText from "../ui/ServerText.vue";
import { recall, remember } from "../ui/stored";
import ConflictDialog from "./ConflictDialog.vue";
import type { Editing } from "./editing";
import EditorBar from "./EditorBar.vue";
import LeaveGuard from "./LeaveGuard.vue";
import { t } from "./messages";
import { SourceView } from "./panels";
import ProblemList from "./ProblemList.vue";
import SaveNotes from "./SaveNotes.vue";
import SidePanel from "./SidePanel.vue";

const props = defineProps<{ editing: Editing }>();
const canvas = useTemplateRef("canvas");
const palette = useTemplateRef("palette");
const side = useTemplateRef("side");
const lit = shallowRef<Lit | null>(null);
const showsSource = ref(props.editing.broken || recall("editor.source") !== null);
watch(showsSource, (shown) => remember("editor.source", shown ? "shown" : null));
const problems = computed(() => {
  const { broken, data, problems } = props.editing;
  return broken ? problems : problems.map((it) => inFormWords(it, data));
});
const neverRead = computed(() => props.editing.broken && !Object.keys(props.editing.data).length);

function select(id: string | null) {
  const { editing } = props;
  editing.selected = id;
}

function show(problem: Problem) {
  if (props.editing.broken) return (showsSource.value = true);
  select(problem.stage);
  side.value?.showInspector();
}

async function travel(forwards: boolean) {
  const onCanvas = document.activeElement?.closest("[role=application]");
  if (forwards) props.editing.redo();
  else props.editing.undo();
  await nextTick();
  // The stage that had the focus may be gone.
  if (onCanvas) void canvas.value?.select(props.editing.selected);
}

async function saveNow() {
  const { editing } = props;
  await editing.save();
  editing.resolving = editing.conflicted;
}

function onKey(event: KeyboardEvent) {
  if (!(event.ctrlKey || event.metaKey) || event.altKey || event.defaultPrevented) return;
  if (document.querySelector("dialog[open]")) return;
  const key = event.key.toLowerCase();
  const typing = (event.target as Element).closest(
    "input:not([type=checkbox], [type=radio]), textarea, [contenteditable]",
  );
  if (key === "s") void saveNow();
  else if ((key === "z" || key === "y") && !typing) void travel(key === "y" || event.shiftKey);
  else return;
  event.preventDefault();
}

/** Saving also fetches what other tabs and programs have changed. */
const OCCASIONS = ["online", "focus", "blur"];
const save = () => props.editing.save();
addEventListener("keydown", onKey);
for (const occasion of OCCASIONS) addEventListener(occasion, save);
onUnmounted(() => {
  removeEventListener("keydown", onKey);
  for (const occasion of OCCASIONS) removeEventListener(occasion, save);
});
</script>

<template>
  <div class="editor">
    <EditorBar v-model:source="showsSource" :editing>
      <template #title><slot name="title" /></template>
      <template #finish><slot name="finish" /></template>
    </EditorBar>
    <SaveNotes :editing />
    <p v-if="editing.inLibrary && editing.saved.origin === 'built-in'" class="note">
      {{ t.builtIn }}
    </p>
    <p v-if="editing.dialect === 'nodes'" class="note"><ServerText :text="t.nodes" /></p>
    <SchemaGate>
      <div class="parts">
        <StagePalette
          ref="palette"
          class="kinds"
          :disabled="editing.broken"
          @add="(kind, at) => canvas?.add(kind, at)"
        />
        <div class="middle">
          <div class="faces">
            <div class="drawing">
              <WorkflowCanvas
                ref="canvas"
                :data="editing.data"
                :problems="editing.broken ? [] : problems"
                :readonly="editing.broken"
                :unread="neverRead"
                :lit
                :selected="editing.selected"
                @update:selected="select"
                @edit="(change, series) => editing.edit(change, series)"
                @inspect="side?.showInspector(true)"
                @palette="palette?.focus()"
              />
              <p v-if="editing.broken && !editing.unread" class="note warn frozen" role="status">
                {{ neverRead ? t.neverRead : t.broken }}
              </p>
            </div>
            <div
              v-if="showsSource"
              class="text"
              :inert="editing.sourceIsBehind && editing.unread !== ''"
              @focusin="editing.catchUp()"
            >
              <SourceView :editing />
            </div>
          </div>
          <ProblemList :problems @show="show" />
        </div>
        <SidePanel ref="side" v-model:lit="lit" class="side" :editing />
      </div>
    </SchemaGate>
    <ConflictDialog v-if="editing.resolving" :editing />
    <LeaveGuard :editing />
  </div>
</template>

<style scoped>
.editor,
.middle,
.text {
  display: flex;
  flex: 1;
  flex-direction: column;
  min-width: 0;
  min-height: 0;
}
.editor > .note,
.editor > .notes > :deep(.note) {
  display: flow-root;
  padding-block: 0.3rem;
  border-radius: 0;
}
.parts,
.faces {
  display: flex;
  flex: 1;
  min-height: 0;
}
.parts {
  border-top: 1px solid var(--border);
}
.kinds {
  flex: none;
  border-right: 1px solid var(--border);
}
.drawing {
  position: relative;
  flex: 1.1;
  min-width: 0;
}
.frozen {
  position: absolute;
  inset: 0.5rem 0.5rem auto;
}
.text,
.side {
  border-left: 1px solid var(--border);
}
.text[inert] {
  opacity: 0.5;
}
.side {
  flex: none;
  width: clamp(20rem, 27vw, 28rem);
}
@media (max-width: 900px) {
  .editor {
    overflow-y: auto;
  }
  .parts,
  .faces,
  .middle {
    display: block;
    flex: none;
  }
  .drawing,
  .text {
    height: 55dvh;
  }
  .kinds,
  .text,
  .side {
    width: auto;
    border-inline: 0;
  }
  .side {
    min-height: 70dvh;
    border-top: 1px solid var(--border);
  }
}
</style>

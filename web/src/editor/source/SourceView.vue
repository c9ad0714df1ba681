<script setup lang="ts">
import { type Diagnostic, lintGutter, lintKeymap, setDiagnostics } from "@codemirror/lint";
import { EditorState, type Text, Transaction } from "@codemirror/state";
import { closeHoverTooltips, EditorView, keymap } from "@codemirror/view";
import { computed, useTemplateRef, watch } from "vue";
import type { Problem } from "../../canvas/types";
import type { Editing } from "../editing";
import CodeEditor from "./CodeEditor.vue";
import { frontmatter, markedStage, markStage, spanOfStage } from "./frontmatter";
import { t } from "./messages";

const props = defineProps<{ editing: Editing }>();
const editor = useTemplateRef("editor");
const view = computed(() => editor.value?.view);
// Typing in a text that has yet to get the canvas's last edit would drop that edit.
const whenCurrent = EditorState.changeFilter.of(
  (change) => change.annotation(Transaction.remote) || !props.editing.sourceIsBehind,
);
const closeTipOnBlur = EditorView.focusChangeEffect.of((_, focusing) => (focusing ? null : closeHoverTooltips));
const extensions = [frontmatter, markedStage, whenCurrent, closeTipOnBlur, lintGutter(), keymap.of(lintKeymap)];

function diagnostic(text: Text, { line: wanted, level, message }: Problem): Diagnostic {
  const line = text.line(Math.min(Math.max(wanted, 1), text.lines));
  const severity = level === "error" ? "error" : "warning";
  return { from: line.from + Math.max(line.text.search(/\S/), 0), to: line.to, severity, message };
}

function showProblems() {
  if (!view.value) return;
  const { state } = view.value;
  const diagnostics = props.editing.problems.map((problem) => diagnostic(state.doc, problem));
  view.value.dispatch(setDiagnostics(state, diagnostics));
}

/** A new stage is selected before its text arrives, so this is set only once it was found. */
let revealed: string | null = null;

function showStage() {
  if (!view.value) return;
  const { selected } = props.editing;
  const span = selected === null ? null : spanOfStage(view.value.state, selected);
  view.value.dispatch({ effects: markStage.of(span) });
  if (span && selected !== revealed && !view.value.hasFocus) {
    view.value.dispatch({ effects: EditorView.scrollIntoView(span.from, { y: "start", yMargin: 48 }) });
  }
  revealed = span && selected;
}

// After the editor has taken the text that they refer to.
watch([view, () => props.editing.problems], showProblems, { flush: "post" });
watch([view, () => props.editing.selected, () => props.editing.source], showStage, { flush: "post" });
</script>

<template>
  <div class="source-view">
    <CodeEditor ref="editor" :text="editing.source" :label="t.source" :extensions @edit="editing.setSource($event)" />
  </div>
</template>

<style scoped>
.source-view {
  display: flex;
  flex: 1;
  height: 100%;
}
</style>

<script setup lang="ts">
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { Compartment, EditorState, type Extension, Transaction } from "@codemirror/state";
import { EditorView, highlightSpecialChars, keymap, lineNumbers, type ViewUpdate } from "@codemirror/view";
import { onBeforeUnmount, onMounted, shallowRef, useTemplateRef, watch } from "vue";
import { applyEdits, type Edit, editsBetween, shownForm } from "./exact";
import { look } from "./look";
import { t } from "./messages";

/** `text` is exact: its byte order mark and line endings come back in `edit` as they were. `extensions` is read once. */
const props = defineProps<{ text: string; label: string; extensions?: Extension }>();
const emit = defineEmits<{ edit: [text: string] }>();
const host = useTemplateRef("host");
const view = shallowRef<EditorView>();
defineExpose({ view });

const wording = new Compartment();
const words = () => [
  EditorView.contentAttributes.of({ "aria-label": props.label, tabindex: "0" }),
  EditorState.phrases.of(t.phrases),
];
let exact = props.text;

function report({ transactions }: ViewUpdate) {
  for (const transaction of transactions) {
    if (!transaction.docChanged || transaction.annotation(Transaction.remote)) continue;
    const edits: Edit[] = [];
    transaction.changes.iterChanges((from, to, _from, _to, text) => edits.push({ from, to, insert: text.toString() }));
    exact = applyEdits(exact, edits);
    emit("edit", exact);
  }
}

function adopt(text: string) {
  if (text === exact) return;
  const changes = editsBetween(shownForm(exact), shownForm(text));
  exact = text;
  view.value?.dispatch({ changes, annotations: [Transaction.remote.of(true), Transaction.addToHistory.of(false)] });
}

/** Outside the shadow root a key seems not to come from a text field, so the page would take it as a shortcut. */
function keepKey(event: KeyboardEvent) {
  const saves = (event.ctrlKey || event.metaKey) && event.key.toLowerCase() === "s";
  if (!saves) event.stopPropagation();
}

onMounted(() => {
  // The content security policy refuses CodeMirror's style tag. In a shadow root it uses constructed sheets instead.
  const root = host.value!.attachShadow({ mode: "open" });
  view.value = new EditorView({
    root,
    parent: root,
    doc: shownForm(exact),
    extensions: [
      props.extensions ?? [],
      look,
      lineNumbers(),
      highlightSpecialChars(),
      history(),
      // Tab is left unbound, so that it leaves the editor.
      keymap.of([...defaultKeymap, ...historyKeymap]),
      wording.of(words()),
      EditorView.lineWrapping,
      EditorView.updateListener.of(report),
    ],
  });
});
onBeforeUnmount(() => view.value?.destroy());
watch(() => props.text, adopt);
watch(words, (fresh) => view.value?.dispatch({ effects: wording.reconfigure(fresh) }));
</script>

<template>
  <div ref="host" class="code-editor" @keydown="keepKey" />
</template>

<style scoped>
.code-editor {
  position: relative;
  flex: 1;
  min-width: 0;
  min-height: 12rem;
  isolation: isolate;
}
</style>

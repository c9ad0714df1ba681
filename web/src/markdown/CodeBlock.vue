<script setup lang="ts">
import { h, ref, shallowRef, useTemplateRef, watchEffect } from "vue";
import type { Highlighter } from "./highlight";
import { t } from "./messages";

const props = defineProps<{ code: string; language: string; caption?: string }>();
const block = useTemplateRef("block");
const label = ref<"copy" | "copied" | "selected">("copy");

const highlight = shallowRef<Highlighter | null>(null);
watchEffect(async () => {
  const { language } = props;
  if (!language) return;
  // Offline, the code stays plain.
  const found = await import("./highlight").then((it) => it.highlighterFor(language.split(/\s/)[0]!)).catch(() => null);
  if (language === props.language) highlight.value = found;
});
const HighlightedCode = ({ code }: { code: string }) => h("code", [highlight.value?.(code) ?? code]);

async function copy() {
  try {
    await navigator.clipboard.writeText(props.code);
    label.value = "copied";
  } catch {
    // There is no clipboard on plain HTTP beyond localhost.
    if (block.value) getSelection()?.selectAllChildren(block.value);
    label.value = "selected";
  }
  setTimeout(() => (label.value = "copy"), 2000);
}
</script>

<template>
  <div class="code-block">
    <div class="bar">
      <span class="clipped muted">{{ caption ?? language }}</span>
      <button type="button" class="button quiet small" @click="copy">{{ t[label] }}</button>
    </div>
    <pre ref="block" tabindex="0"><HighlightedCode :code /></pre>
  </div>
</template>

<style scoped>
.code-block {
  margin: 0.75rem 0;
  border: 1px solid var(--border);
  border-radius: var(--radius);
  background: var(--surface);
  font-size: 0.8125rem;
}
.bar {
  display: flex;
  align-items: center;
  justify-content: space-between;
  padding: 0.2rem 0.3rem 0 0.85rem;
}
pre {
  margin: 0;
  padding: 0.2rem 0.85rem 0.75rem;
  overflow-x: auto;
  line-height: 1.55;
}
</style>

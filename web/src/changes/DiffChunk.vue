<script setup lang="ts">
/** Some lines of a diff. They are drawn and coloured only once they come near the screen, so length costs nothing. */
import { onMounted, onUnmounted, ref, shallowRef, useTemplateRef, watchEffect } from "vue";
import type { Token } from "../markdown/highlight";
import DiffLines, { type DiffLine } from "../ui/DiffLines.vue";

const props = defineProps<{ lines: DiffLine[]; language: string; eager: boolean }>();
const root = useTemplateRef("root");
const near = ref(props.eager);
const tokens = shallowRef(new Map<DiffLine, Token[]>());
const tokensOf = (line: DiffLine): Token[] => tokens.value.get(line) ?? [{ text: line.text }];

let observer: IntersectionObserver | undefined;
onMounted(() => {
  if (near.value || !root.value) return;
  const options = { root: root.value.closest("[data-scrolls]"), rootMargin: "100% 0px" };
  observer = new IntersectionObserver((seen) => (near.value ||= seen.some((it) => it.isIntersecting)), options);
  observer.observe(root.value);
});
onUnmounted(() => observer?.disconnect());

watchEffect(async () => {
  const { lines, language } = props;
  // Offline, the lines stay plain.
  const highlight = near.value && (await import("../markdown/highlight").catch(() => null));
  if (!highlight) return;
  const hunks: DiffLine[][] = [[]];
  for (const line of lines) {
    if (line.kind === "remark") hunks.push([]);
    else hunks.at(-1)!.push(line);
  }
  const found = new Map<DiffLine, Token[]>();
  // Each side of a hunk is a text of its own: an old line may open a comment that the new one does not.
  for (const side of hunks.flatMap((hunk) => ["added", "removed"].map((not) => hunk.filter((it) => it.kind !== not)))) {
    const texts = side.map(({ text }) => text);
    const coloured = await highlight.tokensByLine(language, texts).catch(() => null);
    if (coloured) side.forEach((line, index) => found.set(line, coloured[index]!));
  }
  if (lines === props.lines) tokens.value = found;
});
</script>

<template>
  <div ref="root" :class="{ later: !eager, blank: !near }" :style="{ '--lines': lines.length }">
    <DiffLines v-if="near" v-slot="{ line }" :lines>
      <span v-for="(token, index) in tokensOf(line)" :key="index" :class="token.classes">{{ token.text }}</span>
    </DiffLines>
  </div>
</template>

<style scoped>
.blank {
  height: calc(var(--lines) * 1lh);
}
/* What was drawn and has been scrolled away costs no layout either. */
.later {
  contain-intrinsic-height: auto calc(var(--lines) * 1lh);
  content-visibility: auto;
}
</style>

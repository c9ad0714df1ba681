<script setup lang="ts">
import { computed, ref, shallowRef, watch } from "vue";
import MarkdownText from "../chat/MarkdownText.vue";
import AppIcon from "../ui/AppIcon.vue";
import { useAttempt } from "../ui/attempt";
import ServerText from "../ui/ServerText.vue";
import { revealed } from "../workflow/revealed";
import { changesOf, type FileDiff, type Source } from "./api";
import LineCounts from "./LineCounts.vue";
import { t } from "./messages";
import { modesOf } from "./patch";
import PatchView from "./PatchView.vue";

const LINK = "120000";
const EXECUTABLE = "100755";
const TONES = { added: "ok", deleted: "error", renamed: "", changed: "" };

/** With a `source`, a patch that was cut can be read on. A `planned` change has not been made yet. */
const props = defineProps<{ file: FileDiff; unfolded: boolean; source?: Source; planned?: boolean }>();
const open = ref(props.unfolded);
const longer = shallowRef<FileDiff | null>(null);
const reading = useAttempt();
const shown = computed(() => longer.value ?? props.file);
const isDocument = computed(() => Boolean(shown.value.text) && /\.(md|markdown)$/i.test(props.file.path));
/** Of a document that was there before, the change is what matters. */
const asDiff = ref(props.file.status !== "added");

const remarks = computed(() => {
  const { patch, binary, added, removed, status, cut, withheld } = props.file;
  const { before, after } = modesOf(patch);
  const found = [
    withheld && t.withheld[withheld],
    binary && t.binary,
    (before === LINK || after === LINK) && t.link,
    after === EXECUTABLE && before !== EXECUTABLE && t.executable,
    before === EXECUTABLE && after && after !== EXECUTABLE && t.notExecutable,
  ].filter(Boolean);
  return found.length || added || removed || cut ? found : [t.noLines[status]];
});

watch([() => props.file.patch, () => props.file.added, () => props.file.removed], () => (longer.value = null));

async function readOn(source: Source) {
  const { path } = props.file;
  const { files, run_files } = await changesOf(source, { file: path });
  longer.value = [...files, ...run_files].find((it) => it.path === path) ?? null;
}
</script>

<template>
  <details class="changed-file" :open @toggle="open = ($event.target as HTMLDetailsElement).open">
    <summary>
      <AppIcon name="chevron" class="chevron muted" />
      <code class="path"
        ><template v-if="file.status === 'renamed'"
          ><bdi class="muted">{{ revealed(file.old_path ?? "") }}</bdi> → </template
        ><bdi>{{ revealed(file.path) }}</bdi></code
      >
      <span v-if="file.status !== 'changed'" class="badge" :class="TONES[file.status]">{{
        (planned ? t.planned : t.statuses)[file.status]
      }}</span>
      <LineCounts :files="[file]" />
    </summary>
    <template v-if="open">
      <p v-if="remarks.length" class="muted">{{ remarks.join(" ") }}</p>
      <template v-if="isDocument">
        <MarkdownText v-if="!asDiff" class="document" :text="revealed(shown.text!.replaceAll('\r\n', '\n'))" whole />
        <p class="switch">
          <button type="button" class="button quiet small" @click="asDiff = !asDiff">
            {{ asDiff ? t.asDocument : t.asDiff }}
          </button>
        </p>
      </template>
      <template v-if="asDiff || !isDocument">
        <PatchView v-if="!file.binary" :patch="shown.patch" :path="file.path" />
        <p v-if="shown.cut && !file.withheld" class="note warn">
          {{ longer ? t.tooLong : t.cut }}
          <button
            v-if="source && !longer"
            type="button"
            class="button small more"
            @click="reading.run(() => readOn(source!))"
          >
            <span v-if="reading.pending" class="spinner" />{{ t.readOn }}
          </button>
        </p>
        <p v-if="reading.problem" class="note error" role="alert"><ServerText :text="reading.problem" /></p>
      </template>
    </template>
  </details>
</template>

<style scoped>
details {
  overflow: clip;
  border: 1px solid var(--border);
  border-radius: 8px;
  font-size: 0.8125rem;
}
summary {
  position: sticky;
  top: 0;
  display: flex;
  align-items: center;
  gap: 0.45rem;
  min-height: 2rem;
  padding: 0.2rem 0.6rem 0.2rem 0.4rem;
  outline-offset: -2px;
  background: var(--surface);
  list-style: none;
}
summary::-webkit-details-marker {
  display: none;
}
summary:hover {
  background: var(--hover);
}
[open] > summary .chevron {
  rotate: 90deg;
}
.path {
  flex: 1;
  min-width: 0;
  white-space: pre-wrap;
  overflow-wrap: anywhere;
}
p {
  margin: 0;
  padding: 0.35rem 0.75rem;
}
.note {
  display: flex;
  flex-wrap: wrap;
  align-items: center;
  justify-content: space-between;
  gap: 0.35rem;
  border-radius: 0;
  font-size: inherit;
}
.switch {
  padding: 0.15rem 0.25rem;
  text-align: right;
}
.document {
  padding: 0.75rem 0.85rem 0;
  font-size: 0.875rem;
}
/* No part of what is signed is behind a scroll bar. */
.document :deep(:is(pre, pre code, table)) {
  white-space: pre-wrap;
  overflow-wrap: anywhere;
}
</style>

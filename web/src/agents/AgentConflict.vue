<script setup lang="ts">
import { computed } from "vue";
import DiffView from "../editor/versions/DiffView.vue";
import { labelOf } from "../forms/labels";
import { same } from "../forms/values";
import ModalDialog from "../ui/ModalDialog.vue";
import { vSteady } from "../ui/steady";
import type { AgentDocument } from "./api";
import { t } from "./messages";
import { changedKeys, merged, type Work } from "./work";

/** `save` gives the work as it would be on top of `theirs`. */
const { work, theirs } = defineProps<{ work: Work; theirs: AgentDocument }>();
const emit = defineEmits<{ close: []; take: []; save: [parts: Partial<Work>] }>();

/** Null if the two can't be joined key by key: theirs is gone, or a side can only be edited as source. */
const joined = computed(() => {
  const [base, mine] = [work.saved.agent, work.agent];
  if (!(base && mine && theirs.agent && theirs.hash)) return null;
  const agent = merged(base, mine, theirs.agent);
  const lost = changedKeys(base, theirs.agent).filter((key) => !same(agent[key], theirs.agent![key]));
  return { agent, lost: lost.map((key) => labelOf("AgentSpec", key) ?? key) };
});
const isClean = computed(() => joined.value?.lost.length === 0);
const outcome = computed(() => {
  if (!theirs.hash) return t.deletedElsewhere;
  return isClean.value ? t.noOverlap : joined.value ? t.overlap(joined.value.lost) : t.replacesAll;
});

const save = () =>
  emit("save", { saved: theirs, ...(joined.value && { agent: joined.value.agent, source: theirs.source }) });
</script>

<template>
  <ModalDialog :title="t.conflictTitle" :wide="!!theirs.hash" @close="$emit('close')">
    <template v-if="theirs.hash">
      <p>{{ t.conflict }}</p>
      <DiffView :before="work.saved.source" :after="theirs.source" />
    </template>
    <p>{{ outcome }}</p>
    <p v-if="theirs.hash" class="muted">{{ t.mineIsKept }}</p>
    <div class="actions">
      <button class="button" @click="$emit('close')">{{ t.cancel }}</button>
      <button v-if="theirs.hash" v-steady class="button" @click="$emit('take')">{{ t.takeTheirs }}</button>
      <button v-steady class="button primary" @click="save">{{ isClean ? t.keepBoth : t.keepMine }}</button>
    </div>
  </ModalDialog>
</template>

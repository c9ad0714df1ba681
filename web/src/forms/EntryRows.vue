<script setup lang="ts">
import { nextTick, useTemplateRef } from "vue";
import AppIcon from "../ui/AppIcon.vue";
import { ignoreEcho } from "../ui/echo";
import { t } from "./messages";

/** The rows of a list or a map, with the buttons that add, remove and move them. */
const props = defineProps<{ label: string; keys: number[]; boxed: boolean; ordered?: boolean }>();
const emit = defineEmits<{ add: []; remove: [index: number]; raise: [index: number] }>();
const root = useTemplateRef("root");
const adder = useTemplateRef("adder");

async function focusRow(index: number): Promise<void> {
  await nextTick();
  root.value?.children[index]?.querySelector<HTMLElement>("input, textarea, select")?.focus();
}

function add(): void {
  const index = props.keys.length;
  emit("add");
  void focusRow(index);
}

function raise(index: number): void {
  emit("raise", index);
  void focusRow(index - 1);
}

function remove(index: number, click: MouseEvent): void {
  ignoreEcho(click);
  emit("remove", index);
  adder.value?.focus();
}
</script>

<template>
  <div ref="root" class="rows">
    <div v-for="(key, index) in keys" :key class="row" :class="{ boxed }">
      <div class="entry"><slot :index /></div>
      <div>
        <button
          type="button"
          class="button quiet icon small"
          :aria-label="t.remove(label, index + 1)"
          @click="remove(index, $event)"
        >
          <AppIcon name="close" />
        </button>
        <button
          v-if="ordered && index"
          type="button"
          class="button quiet icon small"
          :aria-label="t.raise(label, index + 1)"
          @click="raise(index)"
        >
          <AppIcon name="up" />
        </button>
      </div>
    </div>
    <button ref="adder" type="button" class="button small add" :aria-label="t.addTo(label)" @click="add">
      <AppIcon name="plus" />{{ t.add }}
    </button>
  </div>
</template>

<style scoped>
.rows,
.entry {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.4rem;
}
.row {
  display: grid;
  grid-template-columns: minmax(0, 1fr) 1.75rem;
  gap: 0.15rem;
  align-items: start;
}
.row .button {
  display: flex;
  margin-top: 0.25rem;
}
.boxed {
  padding: 0.5rem 0.15rem 0.5rem 0.6rem;
  border: 1px solid var(--border);
  border-radius: 8px;
}
.add {
  justify-self: start;
}
</style>

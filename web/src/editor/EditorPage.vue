<script setup lang="ts">
import { onUnmounted, shallowRef } from "vue";
import { reasonOf } from "../api/client";
import { loadSchema } from "../forms/schema";
import { LIBRARY } from "../shell/address";
import ServerText from "../ui/ServerText.vue";
import { documents } from "./documents";
import { Editing, isGone } from "./editing";
import EditorFrame from "./EditorFrame.vue";
import { t } from "./messages";

const props = defineProps<{ name: string }>();
const editing = shallowRef<Editing | null>(null);
const failure = shallowRef<unknown>(null);

async function load() {
  failure.value = null;
  try {
    editing.value = Editing.open(await documents.read(props.name));
  } catch (error) {
    if (isGone(error)) editing.value = Editing.recover(props.name);
    failure.value = error;
  }
}

void load();
// Fetched beside the workflow, to save a round trip. The frame asks again, and shows a failure.
loadSchema().catch(() => {});
onUnmounted(() => editing.value?.close());
</script>

<template>
  <EditorFrame v-if="editing" :editing />
  <div v-else-if="isGone(failure)" class="centered screen">
    <p role="alert">{{ t.notFound(name) }}</p>
    <a class="button" :href="LIBRARY">{{ t.toLibrary }}</a>
  </div>
  <div v-else-if="failure" class="centered screen">
    <h2>{{ t.cannotOpen }}</h2>
    <p role="alert"><ServerText :text="reasonOf(failure)" /></p>
    <button class="button" @click="load">{{ t.retry }}</button>
  </div>
  <div v-else class="centered screen">
    <span class="spinner" />
    <p class="muted" role="status">{{ t.loading }}</p>
  </div>
</template>

<style scoped>
.screen {
  flex: 1;
}
</style>

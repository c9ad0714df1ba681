<script setup lang="ts">
import { messages } from "../i18n";

const t = messages({
  en: {
    loading: "Loading…",
    failed: "This part of Handrail didn't load",
    why: "The server may be out of reach, or it was updated after you opened this page.",
    reload: "Reload",
  },
  zh: {
    loading: "正在加载…",
    failed: "Handrail 的这一部分未能加载",
    why: "可能是无法连接服务器，或服务器在你打开本页面后已更新。",
    reload: "重新加载",
  },
});

defineProps<{ failed?: boolean }>();
// A browser remembers that an import failed, so only a new page can try it again.
const reload = () => location.reload();
</script>

<template>
  <div v-if="failed" class="centered" role="alert">
    <h2>{{ t.failed }}</h2>
    <p class="muted">{{ t.why }}</p>
    <button class="button" @click="reload">{{ t.reload }}</button>
  </div>
  <div v-else class="centered" role="status">
    <span class="spinner" />
    <p class="muted">{{ t.loading }}</p>
  </div>
</template>

<style scoped>
div {
  flex: 1;
}
</style>

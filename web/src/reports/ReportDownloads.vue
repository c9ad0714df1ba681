<script setup lang="ts">
import { artifactUrl, type Report } from "./api";
import { t } from "./messages";

const FORMATS: Record<string, string> = { md: "Markdown", docx: "Word", pdf: "PDF" };

defineProps<{ runId: string; report: Report }>();
</script>

<template>
  <a
    v-for="{ name, format } in report.files"
    :key="name"
    class="button small"
    :href="artifactUrl(runId, name)"
    :download="name"
    :title="name"
    >{{ t.download(FORMATS[format] ?? name) }}</a
  >
</template>

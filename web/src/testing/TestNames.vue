<script setup lang="ts">
import type { Schemas } from "../api/types";
import NameList from "../changes/NameList.vue";
import { counted } from "../i18n";
import { t } from "./messages";

/** The log keeps only the first names of a long list. */
defineProps<{ title: string; names: Schemas["Names"] }>();
</script>

<template>
  <NameList :title="names.count > 1 ? `${title} (${counted(names.count)})` : title" :names="names.first" of-tests>
    <template #end>
      <span v-if="names.count > names.first.length" class="muted">{{
        t.andMore(names.count - names.first.length)
      }}</span>
    </template>
  </NameList>
</template>

<script setup lang="ts">
import type { EventOf } from "../api/types";
import EventFold from "../workflow/EventFold.vue";
import { revealed } from "../workflow/revealed";
import EventChanges from "./EventChanges.vue";
import { t } from "./messages";
import NameList from "./NameList.vue";

defineProps<{ event: EventOf<"files_undone"> }>();
</script>

<template>
  <EventFold
    :label="event.data.redo ? t.redone : t.undone[event.data.cause]"
    :subject="revealed(event.data.files.join(', '))"
    :badge="t.undoneCount(event.data.count, event.data.kept.length)"
    :tone="event.data.kept.length ? 'warn' : ''"
    mono
  >
    <NameList class="note warn" :title="t.kept" :names="event.data.kept" />
    <EventChanges :event />
  </EventFold>
</template>

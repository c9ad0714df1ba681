<script setup lang="ts">
import { computed, ref, shallowRef, watch } from "vue";
import ServerText from "../ui/ServerText.vue";
import ConversationRow from "./ConversationRow.vue";
import { Listing } from "./listing";
import { t } from "./messages";

const TYPING_PAUSE = 200;

const props = defineProps<{ listing: Listing; current: string | null }>();
defineEmits<{ chosen: [] }>();
const search = ref("");
const found = shallowRef<Listing | null>(null);
const shown = computed(() => found.value ?? props.listing);

watch(search, (text, _, onCleanup) => {
  const timer = setTimeout(() => (found.value = text.trim() ? Listing.open(text.trim()) : null), TYPING_PAUSE);
  onCleanup(() => clearTimeout(timer));
});
watch(found, (listing, _, onCleanup) => onCleanup(() => listing?.close()));

function refresh() {
  void props.listing.refresh();
  void found.value?.refresh();
}
</script>

<template>
  <input
    v-model="search"
    class="field search"
    type="search"
    maxlength="200"
    :placeholder="t.search"
    :aria-label="t.search"
  />
  <div class="list">
    <ul :aria-label="t.conversations">
      <ConversationRow
        v-for="digest in shown.digests"
        :key="digest.conversation_id"
        :digest
        :stale="Boolean(shown.problem)"
        :current="digest.conversation_id === current"
        @chosen="$emit('chosen')"
        @changed="refresh"
      />
    </ul>
    <p v-if="!shown.loaded" class="muted"><ServerText :text="shown.problem || t.loading" /></p>
    <p v-else-if="!shown.digests.length" class="muted">{{ found ? t.noMatch : t.none }}</p>
    <button v-if="shown.more" class="button quiet small" @click="shown.loadMore()">{{ t.more }}</button>
  </div>
</template>

<style scoped>
.search {
  border-color: var(--border);
  font-size: 0.875rem;
}
.list {
  position: relative;
  flex: 1;
  overflow-y: auto;
}
ul {
  margin: 0;
  padding: 0;
  list-style: none;
}
p {
  margin: 0.5rem 0.65rem;
  font-size: 0.8125rem;
}
</style>

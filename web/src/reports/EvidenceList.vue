<script setup lang="ts">
import { ref } from "vue";
import type { StageOutline } from "../api/types";
import MoreButton from "../ui/MoreButton.vue";
import type { Ledger } from "./api";
import EvidenceItem from "./EvidenceItem.vue";
import { t } from "./messages";

defineProps<{ ledger: Ledger; stages: StageOutline[] }>();
const shown = ref(25);
</script>

<template>
  <ul v-if="ledger.items.length" class="items" :aria-label="t.evidence">
    <li v-for="item in ledger.items.slice(0, shown)" :key="item.id">
      <EvidenceItem :item :stages
        ><strong class="id">{{ item.id }}</strong></EvidenceItem
      >
    </li>
  </ul>
  <span v-else class="muted">{{ t.noItems }}</span>
  <MoreButton v-model="shown" :total="ledger.items.length" />
  <template v-for="(title, list) in t.lists" :key="list">
    <div v-if="ledger[list].length">
      <strong>{{ title }}</strong>
      <ul :aria-label="title">
        <li v-for="(text, index) in ledger[list]" :key="index">{{ text }}</li>
      </ul>
    </div>
  </template>
</template>

<style scoped>
ul {
  margin: 0;
  padding-left: 1.4em;
}
.items {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.85rem;
  padding: 0 0 0.35rem;
  list-style: none;
}
.id {
  margin-right: 0.5em;
}
</style>

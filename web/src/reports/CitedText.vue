<script setup lang="ts">
import { computed, h, ref } from "vue";
import type { StageOutline } from "../api/types";
import ModalDialog from "../ui/ModalDialog.vue";
import type { Item } from "./api";
import { languageOf, renderCited } from "./cited";
import EvidenceItem from "./EvidenceItem.vue";
import { t } from "./messages";

const props = defineProps<{ text: string; items: Item[]; stages: StageOutline[]; refused?: string[] }>();
const byId = computed(() => new Map(props.items.map((item) => [item.id, item])));
const opened = ref<string | null>(null);
const item = computed(() => byId.value.get(opened.value ?? ""));

function citation(id: string) {
  const cited = byId.value.get(id);
  const [tone, title] = !cited ? ["missing", t.missing] : cited.verified ? ["", t.verified] : ["doubted", t.unverified];
  const about = { title, "aria-label": t.citation(id), "aria-haspopup": "dialog" };
  return h("button", { class: ["citation", tone], ...about, onClick: () => (opened.value = id) }, `[${id}]`);
}

const RenderedText = ({ source }: { source: string }) =>
  h("div", { class: "markdown cited", lang: languageOf(source) }, [renderCited(source, citation, props.refused)]);
</script>

<template>
  <RenderedText :source="text" />
  <ModalDialog v-if="opened" :title="t.item(opened)" @close="opened = null">
    <template v-if="item">
      <EvidenceItem :item :stages />
      <p class="muted why">{{ item.verified ? t.whyVerified : t.whyUnverified }}</p>
    </template>
    <p v-else class="note error">{{ t.missing }}</p>
    <div class="actions">
      <button class="button" @click="opened = null">{{ t.close }}</button>
    </div>
  </ModalDialog>
</template>

<style scoped>
.why {
  margin: 0.5rem 0 0;
  font-size: 0.8125rem;
}
</style>

<style>
.cited .citation {
  margin: 0 0.1em;
  padding: 0 0.2em;
  border: 0;
  border-radius: 5px;
  background: var(--accent-soft);
  color: var(--accent);
  font-size: 0.8em;
  font-weight: 500;
  white-space: nowrap;
  cursor: pointer;
  user-select: text;
}
.cited .doubted {
  background: var(--warn-soft);
  color: var(--warn);
  text-decoration: underline dashed;
}
.cited mark {
  background: var(--danger-soft);
  color: var(--danger);
  text-decoration: underline wavy;
}
.cited .missing {
  background: var(--danger-soft);
  color: var(--danger);
  text-decoration: line-through;
}
/* Chinese may break anywhere, so a narrow table would stand its words on end. */
.cited :is(th, td) {
  min-width: 5.5em;
}
</style>

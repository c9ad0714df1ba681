<script setup lang="ts">
import { computed } from "vue";
import type { Schemas } from "../api/types";
import { FIGURE_NAMES, FIGURES } from "./figures";
import { t } from "./messages";

const props = defineProps<{ total: Schemas["RunMetrics"] }>();
const tiles = computed(() => FIGURE_NAMES.map((name) => ({ name, ...FIGURES[name](props.total) })));
</script>

<template>
  <div>
    <dl class="tiles">
      <div v-for="{ name, text, basis } in tiles" :key="name" :title="t.meanings[name]">
        <dt class="muted">{{ t.figures[name] }}</dt>
        <dd class="value">{{ text }}</dd>
        <dd v-if="basis" class="muted">{{ basis }}</dd>
      </div>
    </dl>
    <details>
      <summary class="muted">{{ t.explain }}</summary>
      <dl class="meanings">
        <template v-for="name in FIGURE_NAMES" :key="name">
          <dt>{{ t.figures[name] }}</dt>
          <dd class="muted">{{ t.meanings[name] }}</dd>
        </template>
      </dl>
    </details>
  </div>
</template>

<style scoped>
dl {
  display: grid;
  gap: 0.5rem;
  margin: 0;
  font-size: 0.8125rem;
}
dd {
  margin: 0;
}
.tiles {
  grid-template-columns: repeat(3, minmax(0, 1fr));
}
.tiles div {
  padding: 0.5rem 0.75rem;
  border-radius: var(--radius);
  background: var(--surface);
}
.value {
  font-size: 1.4rem;
  font-weight: 600;
}
.meanings {
  grid-template-columns: minmax(6rem, auto) 1fr;
  gap: 0.25rem 1rem;
}
@media (max-width: 640px) {
  .tiles {
    grid-template-columns: repeat(2, minmax(0, 1fr));
  }
}
</style>

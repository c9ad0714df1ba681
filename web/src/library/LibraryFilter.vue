<script setup lang="ts">
import { computed, ref } from "vue";
import { grouped } from "../ui/grouped";
import MoreButton from "../ui/MoreButton.vue";
import { t as workflow } from "../workflow/messages";
import type { Entry } from "./calls";
import type { Filter } from "./filter";
import { t } from "./messages";

const props = defineProps<{ entries: Entry[] }>();
const filter = defineModel<Filter>({ required: true });
const shown = ref(12);
/** The commonest first. One that is chosen stays after its last workflow has gone, so that it can be cleared. */
const tags = computed(() => {
  const uses = [...grouped(props.entries.flatMap((entry) => entry.tags).sort(), (tag) => tag)];
  uses.sort(([, one], [, other]) => other.length - one.length);
  return [...new Set([...uses.map(([tag]) => tag), ...filter.value.tags])];
});

function toggle(tag: string) {
  const { tags } = filter.value;
  filter.value.tags = tags.includes(tag) ? tags.filter((other) => other !== tag) : [...tags, tag];
}
</script>

<template>
  <search :aria-label="t.search">
    <input v-model="filter.search" class="field" type="search" :placeholder="t.search" :aria-label="t.search" />
    <select v-model="filter.source" class="field" :aria-label="t.source">
      <option value="">{{ t.anySource }}</option>
      <option v-for="(label, source) in workflow.sources" :key="source" :value="source">{{ label }}</option>
    </select>
    <select v-model="filter.state" class="field" :aria-label="t.state">
      <option value="">{{ t.anyState }}</option>
      <option v-for="(label, state) in t.states" :key="state" :value="state">{{ label }}</option>
    </select>
    <div v-if="tags.length" class="tags" role="group" :aria-label="t.tags">
      <button
        v-for="tag in tags.slice(0, shown)"
        :key="tag"
        class="button small tag"
        :aria-pressed="filter.tags.includes(tag)"
        @click="toggle(tag)"
      >
        <span class="clipped">#{{ tag }}</span>
      </button>
      <MoreButton v-model="shown" :total="tags.length" />
    </div>
  </search>
</template>

<style scoped>
search,
.tags {
  display: flex;
  flex-wrap: wrap;
  gap: 0.5rem;
}
input.field {
  flex: 6 1 16rem;
}
select.field {
  flex: 1 1 9rem;
}
.tags {
  gap: 0.35rem;
  width: 100%;
}
.tag {
  max-width: 14rem;
  border-radius: 1rem;
}
.tag[aria-pressed="true"] {
  border-color: var(--accent);
  background: var(--accent);
  color: var(--on-accent);
}
</style>

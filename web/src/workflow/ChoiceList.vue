<script setup lang="ts">
import { watch } from "vue";
import type { Choice } from "./choices";
import { t } from "./messages";

const props = defineProps<{ id: string; choices: Choice[] }>();
const active = defineModel<number>("active", { required: true });
defineEmits<{ choose: [choice: Choice] }>();

watch(active, (index) => document.getElementById(`${props.id}-${index}`)?.scrollIntoView({ block: "nearest" }), {
  flush: "post",
});
</script>

<template>
  <ul
    :id
    role="listbox"
    tabindex="0"
    :aria-label="t.menu"
    :aria-activedescendant="active < 0 ? undefined : `${id}-${active}`"
  >
    <li
      v-for="(choice, index) in choices"
      :id="`${id}-${index}`"
      :key="index"
      role="option"
      :aria-selected="index === active"
      :aria-disabled="choice.workflow?.ok === false"
      @mousemove="active = index"
      @click="$emit('choose', choice)"
    >
      <div class="name">
        <span class="clipped">{{ choice.workflow?.name ?? choice.text }}</span>
        <span v-if="choice.workflow?.ok === false" class="badge error">{{ t.broken }}</span>
      </div>
      <div class="about muted clipped">
        {{ choice.workflow?.description ?? t.commands[choice.text] ?? choice.about }}
      </div>
    </li>
  </ul>
</template>

<style scoped>
ul {
  margin: 0;
  padding: 0.35rem;
  list-style: none;
  outline-offset: -2px;
}
li {
  padding: 0.3rem 0.65rem;
  border-radius: 7px;
  line-height: 1.4;
  cursor: pointer;
}
li[aria-selected="true"] {
  background: var(--accent-soft);
}
li[aria-disabled="true"] {
  cursor: default;
}
.name {
  display: flex;
  align-items: center;
  gap: 0.5rem;
  font-size: 0.875rem;
  font-weight: 600;
}
.about {
  font-size: 0.8125rem;
}
</style>

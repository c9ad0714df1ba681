<script setup lang="ts">
import { ref, useId } from "vue";
import MoreButton from "../ui/MoreButton.vue";
import ServerText from "../ui/ServerText.vue";
import { revealed } from "../workflow/revealed";

/** File names under a title, or with `prose` the server's sentences. */
defineProps<{ title: string; names: readonly string[]; prose?: boolean; ofTests?: boolean }>();
const id = useId();
const shown = ref(8);
</script>

<template>
  <div v-if="names.length" class="name-list" role="group" :aria-labelledby="id">
    <strong :id>{{ title }}</strong>
    <ul>
      <li v-for="(name, index) in names.slice(0, shown)" :key="index">
        <ServerText v-if="prose" :text="name" />
        <bdi v-else>{{ revealed(name) }}</bdi>
      </li>
    </ul>
    <MoreButton v-model="shown" type="button" :total="names.length" :step="200" :of-tests />
    <slot v-if="shown >= names.length" name="end" />
    <slot />
  </div>
</template>

<style scoped>
.name-list {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.2rem;
  outline: none;
  overflow-wrap: anywhere;
}
strong {
  font-weight: 600;
}
ul {
  margin: 0;
  padding-left: 1.2rem;
}
bdi {
  font: 0.8125rem/1.55 var(--mono);
}
</style>

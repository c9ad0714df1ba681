<script setup lang="ts">
import { watchEffect } from "vue";
import { t } from "./messages";
import TokenForm from "./TokenForm.vue";

defineProps<{ refused: boolean }>();
defineEmits<{ token: [token: string] }>();
watchEffect(() => (document.title = t.signInTitle));
</script>

<template>
  <main class="centered">
    <img src="/icon.svg" alt="" width="44" height="44" />
    <h1>{{ t.signInTitle }}</h1>
    <p class="muted">{{ t.signInHint }}</p>
    <TokenForm :refused @token="$emit('token', $event)" />
  </main>
</template>

<style scoped>
h1 {
  font-size: 1.4rem;
}
</style>

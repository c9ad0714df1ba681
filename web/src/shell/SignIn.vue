<script setup lang="ts">
import { onMounted, ref, useTemplateRef, watchEffect } from "vue";
import { t } from "./messages";

defineProps<{ refused: boolean }>();
defineEmits<{ token: [token: string] }>();
const token = ref("");
const field = useTemplateRef("field");
onMounted(() => field.value?.focus());
watchEffect(() => (document.title = t.signInTitle));
</script>

<template>
  <main class="centered">
    <img src="/icon.svg" alt="" width="44" height="44" />
    <h1>{{ t.signInTitle }}</h1>
    <p class="muted">{{ t.signInHint }}</p>
    <form @submit.prevent="$emit('token', token.trim())">
      <label for="token">{{ t.token }}</label>
      <input
        id="token"
        ref="field"
        v-model="token"
        class="field"
        type="password"
        autocomplete="current-password"
        required
      />
      <p v-if="refused" class="note error" role="alert">{{ t.badToken }}</p>
      <button class="button primary">{{ t.signIn }}</button>
    </form>
  </main>
</template>

<style scoped>
h1 {
  font-size: 1.4rem;
}
form {
  display: grid;
  gap: 0.6rem;
  width: 100%;
  text-align: left;
}
</style>

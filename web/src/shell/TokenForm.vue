<script setup lang="ts">
import { onMounted, ref, useTemplateRef } from "vue";
import { t } from "./messages";

defineProps<{ refused: boolean }>();
defineEmits<{ token: [token: string] }>();
const token = ref("");
const field = useTemplateRef("field");
onMounted(() => field.value?.focus());
</script>

<template>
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
    <slot />
    <button class="button primary">{{ t.signIn }}</button>
  </form>
</template>

<style scoped>
form {
  display: grid;
  gap: 0.6rem;
  width: 100%;
  text-align: left;
}
</style>

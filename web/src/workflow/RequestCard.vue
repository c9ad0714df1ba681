<script setup lang="ts">
import { ref, useId } from "vue";
import type { Request, Schemas } from "../api/types";
import { t } from "./messages";
import ReportText from "./ReportText.vue";
import { revealed } from "./revealed";

defineProps<{ request: Request; pending: boolean }>();
const emit = defineEmits<{ answer: [reply: Partial<Schemas["Reply"]>] }>();
const id = useId();
const text = ref("");
const refuse = () => emit("answer", { approve: false, text: text.value.trim() || null });
</script>

<template>
  <section class="card" :aria-labelledby="id">
    <span :id class="badge warn">{{ t.kinds[request.kind] }}</span>
    <p>{{ request.prompt }}</p>
    <ReportText v-if="request.detail && request.kind === 'approval'" :text="request.detail" />
    <pre v-else-if="request.detail" class="code">{{ revealed(request.detail) }}</pre>
    <fieldset v-if="request.kind === 'question'" :disabled="pending">
      <div v-if="request.options.length" class="row">
        <button
          v-for="(option, index) in request.options"
          :key="index"
          class="button"
          @click="emit('answer', { text: option })"
        >
          {{ option }}
        </button>
      </div>
      <form class="row" @submit.prevent="emit('answer', { text })">
        <input v-model="text" class="field" :aria-label="t.yourAnswer" :placeholder="t.yourAnswer" />
        <button class="button primary" :disabled="!text.trim()">{{ t.answer }}</button>
      </form>
    </fieldset>
    <fieldset v-else :disabled="pending">
      <div class="row">
        <button class="button primary" @click="emit('answer', { approve: true })">
          {{ request.kind === "approval" ? t.approve : t.allowOnce }}
        </button>
        <button v-if="request.scope" class="button" @click="emit('answer', { approve: true, remember: true })">
          {{ t.allowAlways }}
        </button>
      </div>
      <form class="row" @submit.prevent="refuse">
        <input v-model="text" class="field" :aria-label="t.reason" :placeholder="t.reason" />
        <button class="button danger">{{ request.kind === "approval" ? t.sendBack : t.refuse }}</button>
      </form>
    </fieldset>
  </section>
</template>

<style scoped>
.card,
fieldset {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.6rem;
  overflow-wrap: anywhere;
}
.card {
  margin-top: 0.6rem;
  border-color: var(--warn);
}
.badge {
  justify-self: start;
}
p {
  margin: 0;
  font-weight: 500;
  white-space: pre-wrap;
}
/* What is being agreed to is shown whole: no part of it is behind a scroll bar. */
.code {
  max-height: none;
}
fieldset {
  min-width: 0;
  margin: 0;
  padding: 0;
  border: 0;
}
.row {
  display: flex;
  flex-wrap: wrap;
  gap: 0.5rem;
}
.field {
  flex: 1 1 10rem;
  width: auto;
  min-width: 0;
}
</style>

<script setup lang="ts">
import { computed, nextTick, ref, useTemplateRef } from "vue";
import { api, newKey } from "../api/client";
import type { Visit } from "../engine/visits";
import { useAttempt } from "../ui/attempt";
import { useDraft } from "../ui/drafts";
import ServerText from "../ui/ServerText.vue";
import { t } from "./messages";

const props = defineProps<{ conversation: string; visit: Visit; name: string; working: boolean }>();
const box = useTemplateRef("box");
const attempt = useAttempt();
// Every run numbers its visits from 1, so the thread tells them apart.
const text = useDraft(`to.${props.visit.thread}.${props.visit.id}`, "", props.conversation);
const open = ref(Boolean(text.value));
const sent = ref(false);
/** The same text goes with the same key, so trying again never sends it twice. */
const message = computed(() => ({ key: newKey(), text: text.value }));

async function toggle() {
  open.value = !open.value;
  await nextTick();
  box.value?.focus();
}

async function send() {
  const { key, text: said } = message.value;
  if (!said.trim()) return;
  await api.send(props.conversation, { text: said, to: props.visit.id, attachments: [] }, key);
  if (text.value.startsWith(said)) text.value = text.value.slice(said.length);
  sent.value = true;
}
</script>

<template>
  <!-- What was typed stays when the agent finishes, so that it can be copied into feedback. -->
  <div v-if="working || (open && text)" class="aimed">
    <form v-if="open" @submit.prevent="attempt.run(send)">
      <input ref="box" v-model="text" class="field" :aria-label="t.messageTo(name)" @input="sent = false" />
      <button class="button small" :aria-label="t.sendTo(name)" :disabled="!working">{{ t.send }}</button>
    </form>
    <p v-if="open && attempt.problem" class="note error" role="alert"><ServerText :text="attempt.problem" /></p>
    <p v-else-if="open" class="muted" role="status">{{ working ? (sent ? t.sent : "") : t.tooLate }}</p>
    <button class="button quiet small toggle" :aria-expanded="open" @click="toggle">
      {{ open ? t.close : t.message }}
    </button>
  </div>
</template>

<style scoped>
.aimed {
  display: grid;
  grid-template-columns: minmax(0, 1fr) auto;
  align-items: center;
  gap: 0.25rem;
  font-size: 0.8125rem;
}
form {
  display: flex;
  grid-column: span 2;
  gap: 0.35rem;
  margin-top: 0.35rem;
}
form button {
  flex: none;
}
p {
  margin: 0;
}
.toggle {
  grid-column: 2;
}
</style>

<script setup lang="ts">
import { api, session } from "../api/client";
import type { ModelStatus } from "../api/types";
import { language } from "../i18n";
import { useAttempt } from "../ui/attempt";
import { forgetDrafts } from "../ui/drafts";
import ModalDialog from "../ui/ModalDialog.vue";
import ServerText from "../ui/ServerText.vue";
import { linkTo } from "./address";
import { theme, THEMES } from "./appearance";
import { mayLeave } from "./leaving";
import { t } from "./messages";
import { replaceAddress } from "./navigation";

defineProps<{ model: ModelStatus }>();
defineEmits<{ close: []; changeModel: [] }>();
const attempt = useAttempt();

async function signOut() {
  if (!(await mayLeave())) return;
  api.signOut();
  forgetDrafts();
  replaceAddress(linkTo(null));
  session.value = null;
}
</script>

<template>
  <ModalDialog :title="t.settings" @close="$emit('close')">
    <div class="rows">
      <label for="language">{{ t.language }}</label>
      <select id="language" v-model="language" class="field">
        <option value="en" lang="en">English</option>
        <option value="zh" lang="zh-Hans">中文</option>
      </select>
      <label for="theme">{{ t.theme }}</label>
      <select id="theme" v-model="theme" class="field">
        <option v-for="name in THEMES" :key="name" :value="name">{{ t.themes[name] }}</option>
      </select>
      <span>{{ t.model }}</span>
      <div class="value">
        <span class="muted">{{ model.model ?? t.noModel }}</span>
        <button v-if="model.can_change" class="button" @click="$emit('changeModel')">{{ t.change }}</button>
      </div>
      <template v-if="session?.multi_user">
        <span>{{ t.signedInAs }}</span>
        <div class="value">
          <span class="muted">{{ session.user }}</span>
          <button class="button" @click="attempt.run(signOut)">{{ t.signOut }}</button>
        </div>
      </template>
    </div>
    <p v-if="attempt.problem" class="note error" role="alert"><ServerText :text="attempt.problem" /></p>
    <div class="actions">
      <button class="button primary" @click="$emit('close')">{{ t.done }}</button>
    </div>
  </ModalDialog>
</template>

<style scoped>
.rows {
  display: grid;
  grid-template-columns: max-content 1fr;
  gap: 0.75rem 1.25rem;
  align-items: center;
}
.value {
  display: flex;
  align-items: center;
  justify-content: space-between;
  gap: 0.5rem;
}
.value .button {
  flex: none;
}
.note {
  margin-top: 0.75rem;
}
</style>

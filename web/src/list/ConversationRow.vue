<script setup lang="ts">
import { computed, ref, useTemplateRef } from "vue";
import { api } from "../api/client";
import type { Digest } from "../api/types";
import { linkTo } from "../shell/address";
import AppIcon from "../ui/AppIcon.vue";
import { useAttempt } from "../ui/attempt";
import { forgetDrafts, useDraft } from "../ui/drafts";
import ModalDialog from "../ui/ModalDialog.vue";
import ServerText from "../ui/ServerText.vue";
import { t } from "./messages";

const props = defineProps<{ digest: Digest; current: boolean; stale: boolean }>();
const emit = defineEmits<{ chosen: []; changed: [] }>();
const id = props.digest.conversation_id;
const title = computed(() => props.digest.title || t.untitled);
const toggle = useTemplateRef("toggle");
const expanded = ref(false);
const asking = ref<"rename" | "delete" | null>(null);
/** Null until it is edited. Esc keeps it; Cancel does not. */
const typed = useDraft<string | null>("title", null, id);
const newTitle = computed({ get: () => typed.value ?? props.digest.title, set: (text) => (typed.value = text) });
const attempt = useAttempt();

function collapse() {
  expanded.value = false;
  toggle.value?.focus();
}

function ask(what: "rename" | "delete") {
  collapse();
  attempt.problem = "";
  asking.value = what;
}

async function confirm() {
  if (asking.value === "rename") await api.rename(id, newTitle.value);
  else {
    await api.remove(id);
    forgetDrafts(id);
    if (props.current) location.replace(linkTo(null));
  }
  close();
  emit("changed");
}

function close() {
  if (asking.value === "rename") typed.drop();
  asking.value = null;
}
</script>

<template>
  <li :class="{ current, expanded }">
    <div class="line">
      <a :href="linkTo(id)" :aria-current="current ? 'page' : undefined" :title @click="$emit('chosen')">
        <span class="clipped">{{ title }}</span>
        <span v-if="digest.host && !digest.waiting" class="badge host clipped">{{ digest.host }}</span>
        <span v-if="digest.waiting" class="badge warn">{{ t.waiting }}</span>
        <span v-else-if="digest.busy && !stale" class="spinner" role="img" :aria-label="t.working" />
      </a>
      <button
        ref="toggle"
        class="button quiet icon small toggle"
        :aria-label="t.actions(title)"
        :aria-expanded="expanded"
        @click="expanded = !expanded"
      >
        <AppIcon name="more" />
      </button>
    </div>
    <div v-if="expanded" class="choices" @keydown.esc.stop="collapse">
      <button class="button small" @click="ask('rename')">{{ t.rename }}</button>
      <a class="button small" :href="api.exportUrl(id)" download @click="collapse">{{ t.export }}</a>
      <button class="button small danger" @click="ask('delete')">{{ t.delete }}</button>
    </div>
    <ModalDialog v-if="asking" :title="asking === 'rename' ? t.renameTitle : t.deleteTitle" @close="asking = null">
      <form @submit.prevent="attempt.run(confirm)">
        <input
          v-if="asking === 'rename'"
          v-model="newTitle"
          class="field"
          :aria-label="t.title"
          maxlength="200"
          required
          @focus="($event.target as HTMLInputElement).select()"
        />
        <template v-else>
          <strong>{{ title }}</strong>
          <p class="muted">{{ t.deleteHint }}</p>
        </template>
        <p v-if="attempt.problem" class="note error" role="alert"><ServerText :text="attempt.problem" /></p>
        <div class="actions">
          <button type="button" class="button" @click="close">{{ t.cancel }}</button>
          <button v-if="asking === 'rename'" class="button primary" :disabled="!newTitle.trim()">{{ t.save }}</button>
          <button v-else class="button danger">{{ t.delete }}</button>
        </div>
      </form>
    </ModalDialog>
  </li>
</template>

<style scoped>
.host {
  max-width: 40%;
}
li {
  border-radius: 8px;
}
li:hover,
.current,
.expanded {
  background: var(--hover);
}
.line {
  display: flex;
  align-items: center;
  padding-right: 0.2rem;
}
.line a {
  display: flex;
  flex: 1;
  align-items: center;
  justify-content: space-between;
  gap: 0.4rem;
  min-width: 0;
  padding: 0.4rem 0.2rem 0.4rem 0.65rem;
  border-radius: 8px;
  color: inherit;
  font-size: 0.875rem;
  text-decoration: none;
  outline-offset: -2px;
}
.choices {
  display: flex;
  gap: 0.35rem;
  padding: 0 0.65rem 0.5rem;
}
form p {
  margin: 0.5rem 0 0;
}
@media (hover: hover) {
  li:not(:hover, :focus-within, .current, .expanded) .toggle {
    opacity: 0;
  }
}
</style>

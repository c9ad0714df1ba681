<script setup lang="ts">
import { computed, nextTick, onUnmounted, ref, useTemplateRef, watch, watchEffect } from "vue";
import type { ModelStatus, Session } from "../api/types";
import ChatPage from "../chat/ChatPage.vue";
import ConversationList from "../list/ConversationList.vue";
import { Listing } from "../list/listing";
import { Inbox } from "../requests/inbox";
import InboxPage from "../requests/InboxPage.vue";
import { t as requests } from "../requests/messages";
import ModelSetup from "../setup/ModelSetup.vue";
import AppIcon from "../ui/AppIcon.vue";
import { INBOX, linkTo } from "./address";
import { useCurrentConversation } from "./current";
import { t } from "./messages";
import SettingsDialog from "./SettingsDialog.vue";

const props = defineProps<{ session: Session }>();
const model = defineModel<ModelStatus>("model", { required: true });
const { conversation, visit, atInbox } = useCurrentConversation();
const listing = Listing.open("");
const inbox = props.session.multi_user ? Inbox.open() : null;
const showsInbox = computed(() => Boolean(inbox && atInbox.value && !changingModel.value));
onUnmounted(() => [listing, inbox].forEach((it) => it?.close()));

const drawer = ref(false);
const settings = ref(false);
const changingModel = ref(false);
const opener = useTemplateRef("opener");
const closer = useTemplateRef("closer");
const title = computed(() => conversation.value.title || (conversation.value.id ? "" : t.newChat));
// A hosted conversation has its host's model.
const needsModel = computed(() => !model.value.model && conversation.value.loaded && !conversation.value.host);

watch(
  () => [title.value, conversation.value.busy, conversation.value.waiting, conversation.value.online].join(),
  () => listing.refresh(),
);
watchEffect(() => {
  const { id, waiting } = conversation.value;
  const anyWaiting =
    waiting ||
    Boolean(inbox?.count) ||
    listing.digests.some((digest) => digest.waiting && digest.conversation_id !== id);
  document.title = [anyWaiting && `● ${t.waiting}`, conversation.value.title, "Handrail"].filter(Boolean).join(" · ");
});

async function showDrawer(shown: boolean) {
  if (drawer.value === shown) return;
  drawer.value = shown;
  await nextTick();
  (shown ? closer : opener).value?.focus();
}

function showChat() {
  changingModel.value = false;
  void showDrawer(false);
}

function changeModel() {
  settings.value = drawer.value = false;
  changingModel.value = true;
}

function modelChosen(status: ModelStatus) {
  model.value = status;
  changingModel.value = false;
}

const focusComposer = () => document.getElementById("composer")?.focus();
</script>

<template>
  <div class="frame" :class="{ drawer }">
    <nav @keydown.esc="showDrawer(false)">
      <button v-if="!showsInbox" class="button skip" @click="focusComposer">{{ t.skip }}</button>
      <div class="brand">
        <img src="/icon.svg" alt="" width="24" height="24" />
        <strong>Handrail</strong>
        <button ref="closer" class="button quiet icon narrow" :aria-label="t.hideList" @click="showDrawer(false)">
          <AppIcon name="close" />
        </button>
      </div>
      <a class="button" :href="linkTo(null)" @click="showChat"><AppIcon name="plus" />{{ t.newChat }}</a>
      <a
        v-if="inbox"
        class="button quiet inbox"
        :href="INBOX"
        :aria-current="showsInbox ? 'page' : undefined"
        @click="showChat"
      >
        <AppIcon name="inbox" />{{ requests.inbox }}
        <span v-if="inbox.count" class="badge warn">{{ inbox.count }}{{ inbox.more ? "+" : "" }}</span>
      </a>
      <ConversationList :listing :current="showsInbox ? null : conversation.id" @chosen="showChat" />
      <button class="button quiet settings" @click="settings = true">
        <AppIcon name="settings" />{{ t.settings }}
      </button>
    </nav>
    <div class="scrim" @click="showDrawer(false)" />
    <main>
      <header>
        <button
          ref="opener"
          class="button quiet icon narrow"
          :aria-label="t.showList"
          :aria-expanded="drawer"
          @click="showDrawer(true)"
        >
          <AppIcon name="menu" />
        </button>
        <h1 class="clipped">
          {{ changingModel ? t.settings : showsInbox ? requests.inbox : (!needsModel && title) || "Handrail" }}
        </h1>
        <a v-if="inbox?.count && !showsInbox" class="badge warn narrow due" :href="INBOX" @click="showChat"
          >{{ requests.inbox }} {{ inbox.count }}</a
        >
        <span v-if="conversation.host && !changingModel && !showsInbox" class="badge host clipped">{{
          t.runsIn(conversation.host)
        }}</span>
      </header>
      <InboxPage v-if="inbox && showsInbox" :inbox />
      <div v-else-if="changingModel || needsModel" class="setup">
        <ModelSetup :status="model" @done="modelChosen" @cancel="changingModel = false" />
      </div>
      <ChatPage v-else :key="visit" :conversation :session />
    </main>
    <SettingsDialog v-if="settings" :model @close="settings = false" @change-model="changeModel" />
  </div>
</template>

<style scoped>
.frame {
  display: flex;
  height: 100dvh;
  overflow: hidden;
}
nav {
  display: flex;
  flex: none;
  flex-direction: column;
  gap: 0.5rem;
  width: 17rem;
  padding: 0.5rem 0.65rem;
  border-right: 1px solid var(--border);
  background: var(--surface);
}
.brand {
  display: flex;
  align-items: center;
  gap: 0.5rem;
  min-height: 2.25rem;
  padding-left: 0.4rem;
}
.brand strong {
  flex: 1;
}
.skip {
  position: absolute;
  z-index: 1;
}
.skip:not(:focus) {
  translate: 0 -200%;
}
.settings,
.inbox {
  justify-content: flex-start;
}
.inbox[aria-current] {
  background: var(--hover);
  color: var(--text);
}
.inbox .badge {
  margin-left: auto;
}
main {
  display: flex;
  flex: 1;
  flex-direction: column;
  min-width: 0;
}
header {
  display: flex;
  flex: none;
  align-items: center;
  gap: 0.25rem;
  height: 3.25rem;
  padding: 0 1rem;
}
h1 {
  margin: 0;
  font-size: 0.9375rem;
  font-weight: 600;
}
.host {
  max-width: 50%;
  margin-left: 0.35rem;
}
.due {
  margin-left: auto;
  padding-block: 0.2rem;
  text-decoration: none;
}
.setup {
  flex: 1;
  overflow-y: auto;
}
.narrow,
.scrim {
  display: none;
}
@media (max-width: 760px) {
  nav {
    position: fixed;
    z-index: 20;
    inset: 0 auto 0 0;
    display: none;
  }
  header {
    padding-left: 0.5rem;
  }
  .narrow,
  .drawer nav {
    display: flex;
  }
  .skip {
    display: none;
  }
  .drawer .scrim {
    position: fixed;
    z-index: 19;
    inset: 0;
    display: block;
    background: #0007;
  }
}
</style>

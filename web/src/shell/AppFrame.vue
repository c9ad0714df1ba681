<script setup lang="ts">
import { computed, nextTick, onUnmounted, provide, ref, useTemplateRef, watch, watchEffect } from "vue";
import { api } from "../api/client";
import type { ModelStatus, Session } from "../api/types";
import { defaultScope, screensOf } from "../changes/screens";
import ChatPage from "../chat/ChatPage.vue";
import { t as chat } from "../chat/messages";
import ConversationList from "../list/ConversationList.vue";
import { Listing } from "../list/listing";
import { Inbox } from "../requests/inbox";
import { t as requests } from "../requests/messages";
import AppIcon from "../ui/AppIcon.vue";
import { lazy, lazyDialog } from "../ui/lazy";
import { AGENTS, INBOX, LIBRARY, linkTo, pathOf, RUNS } from "./address";
import { CHOOSE_MODEL } from "./choosing";
import { useCurrent } from "./current";
import { t } from "./messages";
import { address } from "./navigation";

const InboxPage = lazy(() => import("../requests/InboxPage.vue"));
const ModelSetup = lazy(() => import("../setup/ModelSetup.vue"));
const SettingsDialog = lazyDialog(() => import("./SettingsDialog.vue"));

const props = defineProps<{ session: Session }>();
const model = defineModel<ModelStatus>("model", { required: true });
const { conversation, visit, atInbox, page } = useCurrent();
const listing = Listing.open("");
const inbox = props.session.multi_user ? Inbox.open() : null;
const showsInbox = computed(() => Boolean(inbox && atInbox.value && !changingModel.value));
const showsChat = computed(() => !showsInbox.value && !page.value);
onUnmounted(() => [listing, inbox].forEach((it) => it?.close()));

const phone = matchMedia("(max-width: 760px)");
const narrow = ref(phone.matches);
phone.onchange = () => (narrow.value = phone.matches);

const drawer = ref(false);
const settings = ref(false);
const changingModel = ref(false);
const opener = useTemplateRef("opener");
const closer = useTemplateRef("closer");
const title = computed(() => conversation.value.title || (conversation.value.id ? "" : t.newChat));
// A hosted conversation has its host's model.
const needsModel = computed(() => !model.value.model && conversation.value.loaded && !conversation.value.host);
const heading = computed(() => {
  if (changingModel.value) return t.settings;
  if (showsInbox.value) return requests.inbox;
  return page.value?.title ?? ((!needsModel.value && title.value) || "Handrail");
});
const screens = computed(() => screensOf(conversation.value));
const offersChanges = computed(() => {
  const { events, hasOlder } = conversation.value;
  const mayHaveAny = hasOlder || events.some(({ type }) => type === "files_changed");
  return showsChat.value && !changingModel.value && !needsModel.value && mayHaveAny;
});
const currentIf = (section: string) => (page.value?.section === section ? "page" : undefined);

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
  const subject = page.value?.title ?? conversation.value.title;
  document.title = [anyWaiting && `● ${t.waiting}`, subject, "Handrail"].filter(Boolean).join(" · ");
});

async function showDrawer(shown: boolean) {
  if (drawer.value === shown) return;
  drawer.value = shown;
  await nextTick();
  (shown ? closer : opener).value?.focus();
}

function arrive() {
  changingModel.value = false;
  void showDrawer(false);
}

function changeModel() {
  settings.value = drawer.value = false;
  changingModel.value = true;
}

// Another tab may have changed the model, and a cancelled try may have ended a moment too soon.
watch([settings, changingModel], async () => (model.value = await api.model().catch(() => model.value)));

function modelChosen(status: ModelStatus) {
  model.value = status;
  changingModel.value = false;
}

provide(CHOOSE_MODEL, () => {
  changeModel();
  return new Promise((settle) => watch(changingModel, () => settle(Boolean(model.value.model)), { once: true }));
});

const focusComposer = () => document.getElementById("composer")?.focus();
</script>

<template>
  <div class="frame" :class="{ drawer, folded: narrow || page?.wide }">
    <nav @keydown.esc="showDrawer(false)">
      <button v-if="showsChat" class="button skip" @click="focusComposer">{{ t.skip }}</button>
      <div class="brand">
        <img src="/icon.svg" alt="" width="24" height="24" />
        <strong>Handrail</strong>
        <button ref="closer" class="button quiet icon narrow" :aria-label="t.hideList" @click="showDrawer(false)">
          <AppIcon name="close" />
        </button>
      </div>
      <a class="button" :href="linkTo(null)" @click="arrive"><AppIcon name="plus" />{{ t.newChat }}</a>
      <div class="places">
        <a class="button quiet" :href="LIBRARY" :aria-current="currentIf(LIBRARY)" @click="arrive"
          ><AppIcon name="workflow" />{{ t.library }}</a
        >
        <a class="button quiet" :href="AGENTS" :aria-current="currentIf(AGENTS)" @click="arrive"
          ><AppIcon name="agent" />{{ t.agents }}</a
        >
        <a class="button quiet" :href="RUNS" :aria-current="currentIf(RUNS)" @click="arrive"
          ><AppIcon name="runs" />{{ t.runs }}</a
        >
        <a
          v-if="inbox"
          class="button quiet"
          :href="INBOX"
          :aria-current="showsInbox ? 'page' : undefined"
          @click="arrive"
        >
          <AppIcon name="inbox" />{{ requests.inbox }}
          <span v-if="inbox.count" class="badge warn">{{ inbox.count }}{{ inbox.more ? "+" : "" }}</span>
        </a>
      </div>
      <ConversationList :listing :current="showsChat ? conversation.id : null" @chosen="arrive" />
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
        <template v-if="page?.wide && page.section && !changingModel">
          <a class="muted above" :href="LIBRARY">{{ t.library }}</a>
          <AppIcon name="chevron" class="muted" />
        </template>
        <h1 class="clipped">
          {{ heading }}
        </h1>
        <a v-if="inbox?.count && !showsInbox" class="badge warn narrow due" :href="INBOX" @click="arrive"
          >{{ requests.inbox }} {{ inbox.count }}</a
        >
        <span v-if="conversation.host && !changingModel && showsChat" class="badge host clipped">{{
          t.runsIn(conversation.host)
        }}</span>
        <button
          v-if="offersChanges"
          class="button quiet small changes"
          :aria-expanded="screens.panel !== null"
          @click="screens.panel = screens.panel ? null : defaultScope(conversation)"
        >
          <AppIcon name="changes" />{{ chat.changes }}
        </button>
      </header>
      <!-- Hidden, not removed: a change of model must not cost unsaved work. -->
      <div v-if="page" v-show="!changingModel" :key="pathOf(address)" class="page">
        <component :is="page.view" v-bind="page.props" />
      </div>
      <InboxPage v-if="inbox && showsInbox" :inbox />
      <div v-else-if="changingModel || (needsModel && !page)" class="setup">
        <ModelSetup :status="model" :optional="Boolean(page)" @done="modelChosen" @cancel="changingModel = false" />
      </div>
      <ChatPage v-else-if="!page" :key="visit" :conversation :session />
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
.places {
  display: grid;
}
.settings,
.places a {
  justify-content: flex-start;
}
.places [aria-current] {
  background: var(--hover);
  color: var(--text);
}
.places .badge {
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
.changes {
  flex: none;
  margin-left: auto;
}
.above {
  flex: none;
  text-decoration: none;
}
.above:hover {
  text-decoration: underline;
}
.page {
  display: flex;
  flex: 1;
  flex-direction: column;
  min-height: 0;
}
.setup {
  flex: 1;
  overflow-y: auto;
}
.narrow,
.scrim {
  display: none;
}
.folded nav {
  position: fixed;
  z-index: 20;
  inset: 0 auto 0 0;
  display: none;
}
.folded header {
  padding-left: 0.5rem;
}
.folded .narrow,
.folded.drawer nav {
  display: flex;
}
.folded .skip {
  display: none;
}
.folded.drawer .scrim {
  position: fixed;
  z-index: 19;
  inset: 0;
  display: block;
  background: #0007;
}
</style>

<script setup lang="ts">
import { computed, ref, useTemplateRef, watch } from "vue";
import type { Session } from "../api/types";
import { ChangesPanel, UndoDialog } from "../changes/lazy";
import { screensOf } from "../changes/screens";
import MessageComposer from "../composer/MessageComposer.vue";
import { Unsent } from "../composer/unsent";
import { linkTo } from "../shell/address";
import { lazy } from "../ui/lazy";
import ServerText from "../ui/ServerText.vue";
import ProgressWidget from "../workflow/ProgressWidget.vue";
import WorktreeChoice from "../worktree/WorktreeChoice.vue";
import ChatTranscript from "./ChatTranscript.vue";
import type { Conversation } from "./conversation";
import { t } from "./messages";

const LivePanel = lazy(() => import("../live/LivePanel.vue"));

const props = defineProps<{ conversation: Conversation; session: Session }>();
const transcript = useTemplateRef("transcript");
const canvas = ref(false);
const screens = computed(() => screensOf(props.conversation));
// There is room for one panel.
watch(canvas, (open) => open && (screens.value.panel = null));
watch(
  () => screens.value.panel,
  (open) => open && (canvas.value = false),
);
</script>

<template>
  <div v-if="conversation.failure" class="centered fill" role="alert">
    <h2>{{ conversation.failure.status === 404 ? t.gone : t.unreadable }}</h2>
    <p class="muted">
      <ServerText :text="conversation.failure.status === 404 ? t.goneHint : conversation.failure.message" />
    </p>
    <a class="button" :href="linkTo(null)">{{ t.startNew }}</a>
  </div>
  <div v-else class="split fill">
    <div class="chat fill">
      <ProgressWidget v-model:canvas="canvas" :conversation />
      <ChatTranscript v-if="conversation.loaded" ref="transcript" :conversation>
        <template #empty>
          <div class="centered fill">
            <h2>{{ t.welcome }}</h2>
            <p class="muted">{{ t.welcomeHint }}</p>
            <p v-if="!conversation.id" class="muted workspace">
              {{ t.worksIn }} <code>{{ session.workspace }}</code>
            </p>
            <WorktreeChoice v-if="!conversation.id && !Unsent.of(null).box.form" :conversation />
          </div>
        </template>
      </ChatTranscript>
      <div v-else class="centered fill" role="status">
        <span v-if="conversation.online" class="spinner" />
        <p class="muted">{{ t.loading }}</p>
      </div>
      <div class="column" role="status">
        <p v-if="!conversation.online" class="note warn offline">
          <ServerText :text="conversation.outage ?? t.offline" />
        </p>
      </div>
      <MessageComposer :conversation :session @send="transcript?.toEnd()" />
    </div>
    <LivePanel v-if="canvas" :conversation @close="canvas = false" />
    <ChangesPanel v-else-if="screens.panel" v-model="screens.panel" :conversation @close="screens.panel = null" />
    <UndoDialog v-if="screens.undo" v-bind="screens.undo" :conversation @close="screens.undo = null" />
  </div>
</template>

<style scoped>
.fill {
  flex: 1;
}
.split {
  position: relative;
  display: flex;
  min-height: 0;
}
.chat {
  display: flex;
  flex-direction: column;
  min-width: 0;
}
h2 {
  font-size: 1.5rem;
  font-weight: 600;
}
.workspace {
  font-size: 0.8125rem;
  overflow-wrap: anywhere;
}
.offline {
  margin-bottom: 0.5rem;
}
</style>

<script setup lang="ts">
import { computed, onMounted, ref, useTemplateRef, watch, watchEffect } from "vue";
import { api } from "../api/client";
import type { Session } from "../api/types";
import { openCommanded } from "../changes/screens";
import type { Conversation } from "../chat/conversation";
import AppIcon from "../ui/AppIcon.vue";
import { useAttempt } from "../ui/attempt";
import { ignoreEcho } from "../ui/echo";
import ServerText from "../ui/ServerText.vue";
import SlashMenu from "../workflow/SlashMenu.vue";
import { useFileDrop } from "./drop";
import FileChip from "./FileChip.vue";
import { objectionTo } from "./files";
import { t } from "./messages";
import { Unsent } from "./unsent";

/** Safari ends a composition before the Enter that confirms it, and marks that key only by this code. */
const COMPOSING = 229;
const COMMAND = /^\/[a-z]+(\s|$)/i;

const props = defineProps<{ conversation: Conversation; session: Session }>();
const emit = defineEmits<{ send: [] }>();
const unsent = Unsent.of(props.conversation.id);
const box = useTemplateRef("box");
const picker = useTemplateRef("picker");
const menu = useTemplateRef("menu");
const objection = ref("");
const stopping = useAttempt();
const hovering = useFileDrop(attach);
// On a touch screen the focus raises a keyboard, which has no Shift-Enter.
const touch = matchMedia("(pointer: coarse)").matches;
const offered = computed(() => {
  const status = props.conversation.snapshot?.status;
  return unsent.box.planning ?? (status === "running" || status === "waiting" ? "replan" : "plan");
});
const nextMessage = computed(() => !unsent.box.planning && props.conversation.snapshot?.next_message);
const placeholder = computed(() => {
  const { host, busy } = props.conversation;
  return host ? t.hosted(host) : busy ? t.whileBusy : t.placeholder;
});

watch(
  () => props.conversation.id,
  (id) => id && unsent.moveTo(id),
);
watch(
  () => props.conversation.busy,
  () => (stopping.problem = ""),
);
watch(
  () => unsent.empty,
  (empty) => empty && unsent.giveUp(),
);
watch([() => unsent.box.text, () => props.conversation.snapshot], () => unsent.notePlace(props.conversation), {
  immediate: true,
});
watchEffect(() => unsent.reconcile(props.conversation));
onMounted(() => touch || box.value?.focus());

function attach(files: File[]) {
  objection.value = "";
  for (const file of files) {
    const why = objectionTo(file, unsent.box.files, props.session);
    if (why) objection.value ||= why;
    else unsent.attach(file);
  }
}

function detach(event: MouseEvent, id: string) {
  ignoreEcho(event);
  unsent.detach([id]);
}

function onPick() {
  if (!picker.value) return;
  attach([...(picker.value.files ?? [])]);
  picker.value.value = "";
}

function onPaste(event: ClipboardEvent) {
  const data = event.clipboardData;
  // Office programs put a picture of the copied text beside the text.
  if (!data?.files.length || (data.types.includes("text/html") && data.getData("text/plain"))) return;
  event.preventDefault();
  attach([...data.files]);
}

function onKeydown(event: KeyboardEvent) {
  if (event.isComposing || event.keyCode === COMPOSING) return;
  // An Enter that is still held from a card or a form must not send what is in the box.
  if (event.key === "Enter" && event.repeat && !event.shiftKey) return event.preventDefault();
  if (menu.value?.onKeydown(event)) return event.preventDefault();
  if (event.key !== "Enter" || event.shiftKey || (touch && !event.ctrlKey && !event.metaKey)) return;
  event.preventDefault();
  send();
}

function togglePlanning() {
  unsent.box.planning = unsent.box.planning ? null : offered.value;
  if (!touch) box.value?.focus();
}

function send() {
  if (unsent.empty || unsent.sending || menu.value?.claim()) return;
  if (openCommanded(props.conversation, unsent.box.text)) {
    unsent.box.text = "";
    return;
  }
  if (unsent.box.planning && !COMMAND.test(unsent.box.text))
    unsent.box.text = `/${unsent.box.planning} ${unsent.box.text}`;
  unsent.box.planning = null;
  // Left open, the menu would cover a refusal.
  menu.value?.dismiss();
  objection.value = "";
  emit("send");
  void unsent.send(props.conversation);
  if (!touch) box.value?.focus();
}

function stop() {
  const { id } = props.conversation;
  if (id) void stopping.run(() => api.stop(id));
  if (!touch) box.value?.focus();
}
</script>

<template>
  <div class="composer column">
    <p v-if="objection || stopping.problem" class="note warn" role="alert">
      <ServerText :text="objection || stopping.problem" />
    </p>
    <div v-if="unsent.problem" class="note error unsent" role="alert">
      <span
        ><strong>{{ t.notSent }}</strong> <ServerText :text="unsent.problem"
      /></span>
      <button v-if="!conversation.host" class="button small" @click="send">{{ t.retry }}</button>
    </div>
    <p v-if="nextMessage" class="muted next" role="status">{{ t.nextMessage[nextMessage] }}</p>
    <div class="anchor">
      <SlashMenu ref="menu" :unsent :conversation />
      <div class="box" :class="{ hovering }">
        <div v-if="unsent.box.files.length" class="files">
          <FileChip v-for="file in unsent.box.files" :key="file.id" :name="file.name" :size="file.size">
            <button class="button quiet icon small" :aria-label="t.remove(file.name)" @click="detach($event, file.id)">
              <AppIcon name="close" />
            </button>
          </FileChip>
        </div>
        <div class="line">
          <input ref="picker" type="file" multiple hidden @change="onPick" />
          <button
            class="button quiet icon"
            :aria-label="t.attach"
            :title="t.attach"
            :disabled="Boolean(conversation.host)"
            @click="picker?.click()"
          >
            <AppIcon name="attach" />
          </button>
          <div class="grow" :data-text="unsent.box.text">
            <textarea
              id="composer"
              ref="box"
              v-model="unsent.box.text"
              v-bind="menu?.aria"
              rows="1"
              :aria-label="t.message"
              :placeholder="hovering ? t.drop : placeholder"
              @keydown="onKeydown"
              @paste="onPaste"
            />
          </div>
          <button
            v-if="conversation.busy"
            class="button icon"
            :aria-label="t.stop"
            :title="t.stop"
            :disabled="stopping.pending"
            @click="stop"
          >
            <span class="square" />
          </button>
          <button
            class="button primary icon"
            :aria-label="t.send"
            :title="t.send"
            :disabled="unsent.empty || unsent.sending"
            @click="send"
          >
            <AppIcon name="up" />
          </button>
        </div>
      </div>
    </div>
    <div v-if="!conversation.host" class="planning">
      <button
        class="button quiet small"
        :aria-pressed="unsent.box.planning !== null"
        aria-describedby="planning-hint"
        @click="togglePlanning"
      >
        <AppIcon name="workflow" />{{ t[offered] }}
      </button>
      <span id="planning-hint" class="muted" :hidden="!unsent.box.planning">{{ t.hints[offered] }}</span>
    </div>
  </div>
</template>

<style scoped>
.composer {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 0.5rem;
  padding-bottom: 0.5rem;
}
.next {
  margin: 0;
  font-size: 0.8125rem;
}
.planning {
  display: flex;
  align-items: center;
  gap: 0.5rem;
  margin-top: -0.2rem;
  font-size: 0.8125rem;
  line-height: 1.3;
}
.planning .button {
  flex: none;
}
.planning .button[aria-pressed="true"] {
  background: var(--accent-soft);
  color: var(--accent);
}
.unsent {
  display: flex;
  align-items: center;
  justify-content: space-between;
  gap: 0.75rem;
}
.unsent .button {
  flex: none;
}
.anchor {
  position: relative;
}
.box {
  padding: 0.45rem;
  border: 1px solid var(--border-strong);
  border-radius: 14px;
  background: var(--bg);
}
.box:has(textarea:focus),
.hovering {
  border-color: var(--accent);
  box-shadow: 0 0 0 1px var(--accent);
}
.hovering {
  background: var(--accent-soft);
}
.square {
  width: 0.7rem;
  height: 0.7rem;
  border-radius: 2px;
  background: currentColor;
}
.files {
  display: flex;
  flex-wrap: wrap;
  gap: 0.35rem;
  margin-bottom: 0.35rem;
}
.line {
  display: flex;
  align-items: flex-end;
  gap: 0.35rem;
}
/* A hidden copy of the text gives the box its height. */
.grow {
  display: grid;
  flex: 1;
  min-width: 0;
}
.grow::after {
  content: attr(data-text) " ";
  overflow: hidden;
  visibility: hidden;
  white-space: pre-wrap;
}
.grow::after,
textarea {
  grid-area: 1 / 1;
  max-height: 35dvh;
  padding: 0.375rem 0;
  overflow-wrap: anywhere;
}
textarea {
  width: 100%;
  border: 0;
  outline: 0;
  background: none;
  resize: none;
}
@media (pointer: coarse) {
  .grow {
    font-size: 1rem;
  }
}
</style>

<script setup lang="ts">
import { onBeforeUnmount, onMounted, ref, useTemplateRef, watch } from "vue";
import { language } from "../i18n";
import { theme } from "../shell/appearance";
import { t } from "./messages";
import type { FromFrame, ToFrame } from "./protocol";

const MAX_HEIGHT = 600;
const MAX_REASON = 500;
// Silence is counted in ticks, not by the clock, so that a tab that slept is not taken for a renderer that hangs.
const TICKS_TO_LOAD = 20;
const TICKS_TO_ANSWER = 5;

const props = defineProps<{ title: string; source: string; json: string }>();
const emit = defineEmits<{ failed: [reason: string] }>();
const box = useTemplateRef("box");
const frame = useTemplateRef("frame");
const seen = ref(false);
const height = ref<number>();
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
let inner: Window | undefined;
let ticksLeft = TICKS_TO_LOAD;
let timer: number | undefined;

// The frame has no origin to name.
const post = (message: ToFrame) => inner?.postMessage(message, "*");

function sendLook(): void {
  const system = prefersDark.matches ? "dark" : "light";
  post({ type: "look", theme: theme.value === "system" ? system : theme.value, language: language.value });
}

function tick(): void {
  if (ticksLeft-- > 0) sendLook();
  else emit("failed", t.silent);
}

function receive({ source, data }: MessageEvent<FromFrame | null>): void {
  const sender = source as Window | null;
  if (!frame.value || sender?.parent !== frame.value.contentWindow) return;
  if (data?.type === "ready" && !inner) {
    inner = sender;
    ticksLeft = TICKS_TO_ANSWER;
    sendLook();
    post({ type: "show", source: props.source, json: props.json });
  } else if (data?.type === "height" && Number.isFinite(data.pixels)) {
    ticksLeft = TICKS_TO_ANSWER;
    height.value = Math.min(Math.max(data.pixels, 0), MAX_HEIGHT);
  } else if (data?.type === "failed" && typeof data.reason === "string") {
    emit("failed", data.reason.slice(0, MAX_REASON));
  }
}

// Each frame loads a compiler, so one that is scrolled out of sight waits.
const sight = new IntersectionObserver((entries) => {
  if (seen.value || !entries.some((entry) => entry.isIntersecting)) return;
  seen.value = true;
  timer = window.setInterval(tick, 1000);
});

watch([theme, language], sendLook);
onMounted(() => {
  addEventListener("message", receive);
  sight.observe(box.value!);
});
onBeforeUnmount(() => {
  removeEventListener("message", receive);
  sight.disconnect();
  clearInterval(timer);
});
</script>

<template>
  <div ref="box" class="frame">
    <span v-if="seen && height === undefined" class="spinner" role="img" :aria-label="t.loading" />
    <iframe
      v-if="seen"
      ref="frame"
      src="/renderer.html"
      sandbox="allow-scripts"
      :class="{ loading: height === undefined }"
      :title
      :height="height ?? 44"
    />
  </div>
</template>

<style scoped>
.frame {
  position: relative;
  min-height: 2.75rem;
  overflow: hidden;
  border: 1px solid var(--border);
  border-radius: var(--radius);
}
.spinner {
  position: absolute;
  inset: 0;
  margin: auto;
}
iframe {
  display: block;
  width: 100%;
  border: 0;
}
.loading {
  opacity: 0;
}
</style>

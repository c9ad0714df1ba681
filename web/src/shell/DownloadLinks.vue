<script setup lang="ts">
/** A link sends no token, so the files that links to the API name are fetched here, and then handed to the browser. */
import { onUnmounted, ref } from "vue";
import { reasonOf, send } from "../api/client";
import ModalDialog from "../ui/ModalDialog.vue";
import ServerText from "../ui/ServerText.vue";
import { t } from "./messages";

const props = defineProps<{ first: string | null }>();
const emit = defineEmits<{ begun: [] }>();
const problem = ref("");
const KEPT_MS = 60_000;

function ownAddress(address: string): URL | null {
  const url = URL.canParse(address, location.href) ? new URL(address, location.href) : null;
  return url?.origin === location.origin && url.pathname.startsWith("/api/") ? url : null;
}

function nameOf(response: Response, url: URL): string {
  const disposition = response.headers.get("Content-Disposition") ?? "";
  const named = disposition.match(/filename\*=UTF-8''([^;]+)/i) ?? disposition.match(/filename="([^"]+)"/);
  return decodeURIComponent(named?.[1] ?? url.pathname.split("/").pop() ?? "");
}

async function download(url: URL) {
  try {
    const [response, file] = await send("GET", url.href, {}, (answer) => answer.blob());
    // A blob has this page's origin, so it must never be of a type that a browser would show.
    const href = URL.createObjectURL(file.slice(0, file.size, "application/octet-stream"));
    Object.assign(document.createElement("a"), { href, download: nameOf(response, url) }).click();
    setTimeout(() => URL.revokeObjectURL(href), KEPT_MS);
  } catch (error) {
    problem.value = reasonOf(error);
  }
}

function onClick(event: MouseEvent) {
  const link = event.target instanceof Element ? event.target.closest("a[download]") : null;
  const url = link instanceof HTMLAnchorElement && event.button <= 1 && ownAddress(link.href);
  if (!url) return;
  event.preventDefault();
  void download(url);
}

const listening = new AbortController();
for (const type of ["click", "auxclick"] as const)
  addEventListener(type, onClick, { capture: true, signal: listening.signal });
onUnmounted(() => listening.abort());

const first = props.first && ownAddress(props.first);
if (first) void download(first);
emit("begun");
</script>

<template>
  <ModalDialog v-if="problem" :title="t.notDownloaded" @close="problem = ''">
    <p role="alert"><ServerText :text="problem" /></p>
    <div class="actions">
      <button class="button" @click="problem = ''">{{ t.done }}</button>
    </div>
  </ModalDialog>
</template>

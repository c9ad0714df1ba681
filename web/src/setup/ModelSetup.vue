<script setup lang="ts">
import { computed, onMounted, onUnmounted, reactive, ref, shallowRef, useId, useTemplateRef, watch } from "vue";
import { api, ApiError } from "../api/client";
import type { ModelChoice, ModelStatus } from "../api/types";
import { useAttempt } from "../ui/attempt";
import { pause } from "../ui/pause";
import ServerText from "../ui/ServerText.vue";
import { t } from "./messages";
import TrialProgress from "./TrialProgress.vue";

const PROVIDERS = ["anthropic", "openai", "openai-chat", "local"] as const;
const BETWEEN_POLLS = 500;

/** `optional`: there is a page to go back to, even with no model. */
const props = defineProps<{ status: ModelStatus; optional?: boolean }>();
const emit = defineEmits<{ done: [status: ModelStatus]; cancel: [] }>();
const id = useId();
const form = useTemplateRef("form");
const latest = shallowRef(props.status);
const inUse = PROVIDERS.find((name) => props.status.model?.startsWith(`${name}:`));
const provider = ref<ModelChoice["provider"]>(props.status.trying ? "local" : (inUse ?? "anthropic"));
const fields = reactive({ name: "", base_url: "", key: "" });
/** Empty text while the field is blank. */
const windowTokens = ref<number | "">("");
const attempt = useAttempt();
const compatible = computed(() => provider.value === "openai-chat");
const hasAddress = computed(() => compatible.value || (provider.value === inUse && !!props.status.base_url));
const local = computed(() => provider.value === "local");
const address = (url: string | null) => (url ?? "").trim().replace(/\/+$/, "");
/** The server decides the same way, and sends a saved key to no other address. */
const hasSavedKey = computed(
  () => props.status.has_key && provider.value === inUse && address(fields.base_url) === address(props.status.base_url),
);
const withoutKey = ref(false);
const keyless = computed(() => withoutKey.value && hasSavedKey.value && compatible.value);
const keyNote = computed(() =>
  props.status.has_key && provider.value === inUse && !hasSavedKey.value ? t.keyStays : t.keyKept,
);
const canLeave = computed(() => Boolean(props.status.model || props.optional));
let trying = new AbortController();

// A key that was typed for one provider must not go to another.
watch(
  provider,
  (now) => {
    const { model, base_url } = now === inUse ? props.status : { model: null, base_url: null };
    Object.assign(fields, { name: model?.slice(now.length + 1) ?? "", base_url: base_url ?? "", key: "" });
    windowTokens.value = (now === inUse && props.status.context_tokens) || "";
    attempt.problem = "";
  },
  { immediate: true },
);

/** A local model's try goes on in the server, also across a reload of this page. */
async function follow(status: ModelStatus, { signal } = trying): Promise<void> {
  latest.value = status;
  while (latest.value.trying) {
    await pause(BETWEEN_POLLS);
    const now = await api.model().catch(unlessOffline);
    if (signal.aborted) return;
    latest.value = now ?? latest.value;
  }
  if (latest.value.error) throw new Error(latest.value.error);
  if (latest.value.model?.startsWith(`${provider.value}:`)) emit("done", latest.value);
}

function unlessOffline(error: unknown): null {
  if (error instanceof ApiError && error.status === 0) return null;
  throw error;
}

function choose() {
  const key = keyless.value ? "" : fields.key || (hasSavedKey.value ? null : "");
  const details = local.value ? {} : { ...fields, key, context_tokens: windowTokens.value || null };
  return attempt.run(async () => {
    const { signal } = (trying = new AbortController());
    try {
      await follow(await api.chooseModel({ provider: provider.value, ...details }, signal));
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  });
}

const giveUp = useAttempt();
async function stopTrying(): Promise<void> {
  trying.abort();
  // A proxy may keep the aborted request open, so the server is told as well.
  latest.value = await api.cancelModel();
}

async function cancel(): Promise<void> {
  if (attempt.pending) await giveUp.run(stopTrying);
  if (canLeave.value && !giveUp.problem) emit("cancel");
}

/** The button that began a try is disabled during it, so the focus may be on the page itself. */
function onKeydown(event: KeyboardEvent): void {
  const here = event.target === document.body || form.value?.contains(event.target as Node);
  if (event.key === "Escape" && !event.isComposing && here) void cancel();
}

onMounted(() => {
  addEventListener("keydown", onKeydown);
  if (props.status.trying) void attempt.run(() => follow(props.status));
});
onUnmounted(() => {
  removeEventListener("keydown", onKeydown);
  // A download goes on while the user looks at other pages.
  if (attempt.pending && !local.value) void giveUp.run(stopTrying);
  trying.abort();
});
</script>

<template>
  <form ref="form" class="model-setup" :aria-labelledby="id" @submit.prevent="choose">
    <header>
      <h2 :id>{{ status.model ? t.change : t.welcome }}</h2>
      <p class="muted">{{ status.model ? t.inUse(status.model) : t.intro }}</p>
    </header>
    <p v-if="!status.can_change" class="note">{{ t.fixed }}</p>
    <template v-else>
      <fieldset class="providers" :disabled="attempt.pending">
        <legend class="sr-only">{{ t.provider }}</legend>
        <label v-for="name in PROVIDERS" :key="name" class="card">
          <input v-model="provider" type="radio" name="provider" :value="name" />
          <strong>{{ t.providers[name] }}</strong>
          <small class="muted">{{ t.needs[name] }}</small>
        </label>
      </fieldset>
      <template v-if="local">
        <p class="note">{{ t.trial }} {{ latest.trial.downloaded ? t.downloaded : t.toDownload }}</p>
        <p v-if="!latest.trial.installed" class="note warn">{{ t.notInstalled }}</p>
      </template>
      <template v-else>
        <label v-if="hasAddress">
          {{ t.address }}
          <input
            v-model="fields.base_url"
            class="field"
            inputmode="url"
            placeholder="http://localhost:11434/v1"
            :required="compatible"
          />
        </label>
        <label>
          {{ t.name }}
          <input
            v-model="fields.name"
            class="field"
            :placeholder="status.defaults[provider]"
            :required="compatible"
            autocomplete="off"
          />
        </label>
        <label>
          {{ compatible ? t.keyIfAny : t.key }}
          <input
            v-model="fields.key"
            class="field"
            type="password"
            :required="!compatible && !hasSavedKey"
            :disabled="keyless"
            :placeholder="hasSavedKey && !keyless ? t.savedKey : ''"
            autocomplete="off"
          />
        </label>
        <label v-if="hasSavedKey && compatible"
          ><input v-model="withoutKey" type="checkbox" /> {{ t.withoutKey }}</label
        >
        <small class="muted">{{ keyNote }}</small>
        <template v-if="hasAddress">
          <label>
            {{ t.window }}
            <input
              v-model.number="windowTokens"
              class="field"
              type="number"
              min="2000"
              max="100000000"
              :aria-describedby="`${id}-window`"
            />
          </label>
          <small :id="`${id}-window`" class="muted">{{ t.windowHint }}</small>
        </template>
      </template>
    </template>
    <TrialProgress v-if="attempt.pending && (latest.trying || !local)" :progress="latest.progress" />
    <p v-if="attempt.problem || giveUp.problem" class="note error" role="alert">
      <ServerText :text="attempt.problem || giveUp.problem" />
    </p>
    <footer>
      <button
        v-if="status.can_change"
        class="button primary"
        :disabled="attempt.pending || (local && !latest.trial.installed)"
      >
        {{ local && !latest.trial.downloaded ? t.download : t.save }}
      </button>
      <button v-if="canLeave || attempt.pending" class="button" type="button" @click="cancel">
        {{ t.cancel }}
      </button>
    </footer>
  </form>
</template>

<style scoped>
.model-setup {
  display: grid;
  gap: 0.85rem;
  width: 100%;
  max-width: 32rem;
  margin: 0 auto;
  padding: min(10vh, 5rem) 1rem 2rem;
  text-align: left;
}
h2 {
  margin: 0 0 0.25rem;
  font-size: 1.5rem;
}
header p {
  margin: 0;
  overflow-wrap: anywhere;
}
label {
  font-size: 0.875rem;
  font-weight: 500;
}
.field {
  font-weight: normal;
}
.providers {
  display: grid;
  grid-template-columns: repeat(auto-fit, minmax(13rem, 1fr));
  gap: 0.5rem;
  margin: 0;
  padding: 0;
  border: 0;
}
.providers .card {
  display: grid;
  grid-template-columns: auto 1fr;
  align-items: center;
  gap: 0 0.5rem;
  padding: 0.55rem 0.75rem;
  cursor: pointer;
}
.providers .card:has(:checked) {
  border-color: var(--accent);
  background: var(--accent-soft);
}
.providers small {
  grid-column: 2;
  font-weight: normal;
}
small {
  font-size: 0.8125rem;
}
footer {
  display: flex;
  gap: 0.5rem;
}
</style>

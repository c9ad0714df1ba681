<script setup lang="ts">
import { computed, ref, shallowRef } from "vue";
import { api, ApiError, reasonOf, session } from "../api/client";
import type { ModelStatus, Session } from "../api/types";
import { backOff, pause } from "../ui/pause";
import ServerText from "../ui/ServerText.vue";
import { takeDownload, takeToken } from "./address";
import AppFrame from "./AppFrame.vue";
import DownloadLinks from "./DownloadLinks.vue";
import { isGuarded } from "./leaving";
import { t } from "./messages";
import { followAddress } from "./navigation";
import SignIn from "./SignIn.vue";
import SignInAgain from "./SignInAgain.vue";

const model = shallowRef<ModelStatus | null>(null);
const connecting = ref(true);
const problem = ref("");
const refused = ref(false);
const lastSession = shallowRef<Session | null>(null);
/** A page that may hold unsaved work outlives its session, until someone else signs in. */
const shown = computed(() => (isGuarded() ? lastSession.value : connecting.value ? null : session.value));

async function connect(token: string | null) {
  connecting.value = true;
  refused.value = false;
  for (let failures = 1; connecting.value; failures++) {
    try {
      const who = await (token ? api.signIn(token) : api.session());
      model.value = await api.model();
      session.value = lastSession.value = who;
      connecting.value = false;
    } catch (error) {
      if (!(error instanceof ApiError && [400, 401, 413].includes(error.status))) {
        problem.value = reasonOf(error);
        await pause(backOff(failures));
      } else if (token) {
        // The link may be stale while the stored token is good.
        refused.value = true;
        token = null;
      } else connecting.value = false;
    }
  }
  problem.value = "";
}

const download = ref(takeDownload());
void connect(takeToken());
addEventListener("hashchange", () => {
  const token = takeToken();
  if (token) void connect(token);
});
// After the above, so that no token is ever part of the address that the pages see.
followAddress();
</script>

<template>
  <template v-if="shown && model">
    <AppFrame :key="shown.user" v-model:model="model" :session="shown" @vue:mounted="refused = false" />
    <DownloadLinks :first="download" @begun="download = null" />
    <SignInAgain v-if="!session" :refused :problem @token="connect" />
  </template>
  <main v-else-if="problem" class="centered screen">
    <h1>{{ t.unreachable }}</h1>
    <p role="alert"><ServerText :text="problem" /></p>
    <p class="muted">{{ t.retrying }}</p>
  </main>
  <main v-else-if="connecting" class="centered screen">
    <span class="spinner" />
    <p class="muted" role="status">{{ t.connecting }}</p>
  </main>
  <SignIn v-else class="screen" :refused @token="connect" />
</template>

<style scoped>
.screen {
  min-height: 100dvh;
}
h1 {
  font-size: 1.4rem;
}
</style>

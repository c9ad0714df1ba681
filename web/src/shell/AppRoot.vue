<script setup lang="ts">
import { ref, shallowRef } from "vue";
import { api, ApiError, reasonOf, session } from "../api/client";
import type { ModelStatus } from "../api/types";
import { backOff, pause } from "../ui/pause";
import ServerText from "../ui/ServerText.vue";
import { takeToken } from "./address";
import AppFrame from "./AppFrame.vue";
import { t } from "./messages";
import SignIn from "./SignIn.vue";

const model = shallowRef<ModelStatus | null>(null);
const connecting = ref(true);
const problem = ref("");
const refused = ref(false);

async function connect(token: string | null) {
  connecting.value = true;
  refused.value = false;
  for (let failures = 1; connecting.value; failures++) {
    try {
      const who = await (token ? api.signIn(token) : api.session());
      model.value = await api.model();
      session.value = who;
      connecting.value = false;
    } catch (error) {
      if (!(error instanceof ApiError && [400, 401, 413].includes(error.status))) {
        problem.value = reasonOf(error);
        await pause(backOff(failures));
      } else if (token) {
        // The link may be stale while the cookie is good.
        refused.value = true;
        token = null;
      } else connecting.value = false;
    }
  }
  problem.value = "";
}

void connect(takeToken());
addEventListener("hashchange", () => {
  const token = takeToken();
  if (token) void connect(token);
});
</script>

<template>
  <main v-if="problem" class="centered screen">
    <h1>{{ t.unreachable }}</h1>
    <p role="alert"><ServerText :text="problem" /></p>
    <p class="muted">{{ t.retrying }}</p>
  </main>
  <main v-else-if="connecting" class="centered screen">
    <span class="spinner" />
    <p class="muted" role="status">{{ t.connecting }}</p>
  </main>
  <AppFrame v-else-if="session && model" v-model:model="model" :session @vue:mounted="refused = false" />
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

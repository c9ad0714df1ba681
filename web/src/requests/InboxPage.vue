<script setup lang="ts">
import { computed, ref } from "vue";
import type { Reply, Request } from "../api/types";
import { timeOf } from "../i18n";
import { linkTo } from "../shell/address";
import ServerText from "../ui/ServerText.vue";
import type { Inbox } from "./inbox";
import { t } from "./messages";
import RequestCards from "./RequestCards.vue";

const props = defineProps<{ inbox: Inbox }>();
const entries = computed(() => new Map(props.inbox.entries.map((entry) => [entry.request.id, entry])));
const receipt = ref("");

function answered(request: Request, reply: Reply) {
  receipt.value = `${reply.approve ? t.outcomes.approved : t.outcomes.refused} · ${request.prompt}`;
  void props.inbox.refresh();
}

function about({ id }: Request): string {
  const entry = entries.value.get(id);
  return entry ? [entry.workflow, t.startedBy(entry.started_by), timeOf(entry.asked_at)].join(" · ") : "";
}
const ownConversation = ({ id }: Request) => entries.value.get(id)?.conversation_id ?? null;
</script>

<template>
  <div id="inbox" tabindex="-1">
    <div class="column">
      <div role="status">
        <p v-if="inbox.problem" class="note warn"><ServerText :text="inbox.problem" /></p>
        <p v-else-if="receipt" class="note">{{ receipt }}</p>
      </div>
      <RequestCards v-slot="{ request }" :requests="inbox.entries.map((entry) => entry.request)" @answered="answered">
        {{ about(request) }}
        <a v-if="ownConversation(request)" :href="linkTo(ownConversation(request))">{{ t.openConversation }}</a>
      </RequestCards>
      <p v-if="inbox.more" class="muted">{{ t.later }}</p>
    </div>
    <div v-if="inbox.loaded && !inbox.entries.length" class="centered">
      <h2>{{ t.nothing }}</h2>
      <p class="muted">{{ t.nothingHint }}</p>
    </div>
    <p v-else-if="!inbox.loaded && !inbox.problem" class="centered muted">{{ t.loading }}</p>
  </div>
</template>

<style scoped>
#inbox {
  display: flex;
  flex: 1;
  flex-direction: column;
  padding-bottom: 1.25rem;
  outline: none;
  overflow-y: auto;
}
.centered {
  flex: 1;
}
h2 {
  font-size: 1.5rem;
  font-weight: 600;
}
</style>

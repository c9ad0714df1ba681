<script setup lang="ts">
import { computed } from "vue";
import type { Request } from "../api/types";
import { timeOf } from "../i18n";
import { linkTo } from "../shell/address";
import ServerText from "../ui/ServerText.vue";
import type { Inbox } from "./inbox";
import { t } from "./messages";
import PastDecisions from "./PastDecisions.vue";
import RequestCards from "./RequestCards.vue";

const props = defineProps<{ inbox: Inbox }>();
const entries = computed(() => new Map(props.inbox.entries.map((entry) => [entry.request.id, entry])));

function about({ id }: Request): string {
  const entry = entries.value.get(id);
  return entry ? [entry.workflow, t.startedBy(entry.started_by), timeOf(entry.asked_at)].join(" · ") : "";
}
const ownConversation = ({ id }: Request) => entries.value.get(id)?.conversation_id ?? null;
</script>

<template>
  <div id="inbox" data-scrolls tabindex="-1">
    <div class="column">
      <div role="status">
        <p v-if="inbox.problem" class="note warn"><ServerText :text="inbox.problem" /></p>
      </div>
      <RequestCards
        v-slot="{ request }"
        :requests="inbox.entries.map((entry) => entry.request)"
        @sent="inbox.refresh()"
      >
        {{ about(request) }}
        <a v-if="ownConversation(request)" :href="linkTo(ownConversation(request))">{{ t.openConversation }}</a>
      </RequestCards>
      <p v-if="inbox.more" class="muted">{{ t.later }}</p>
      <div v-if="inbox.loaded && !inbox.entries.length" class="centered">
        <h2>{{ t.nothing }}</h2>
        <p class="muted">{{ t.nothingHint }}</p>
      </div>
      <p v-else-if="!inbox.loaded && !inbox.problem" class="centered muted">{{ t.loading }}</p>
      <PastDecisions :news="inbox.entries" />
    </div>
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
  min-height: 35vh;
}
h2 {
  font-size: 1.5rem;
  font-weight: 600;
}
</style>

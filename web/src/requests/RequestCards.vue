<script setup lang="ts">
import { computed, reactive, ref, shallowRef, watch, watchEffect } from "vue";
import { api, ApiError } from "../api/client";
import type { Reply, Request, Snapshot } from "../api/types";
import { thenFocusComposer } from "../composer/focus";
import { useDraft } from "../ui/drafts";
import MoreButton from "../ui/MoreButton.vue";
import { t } from "./messages";
import { purposeOf } from "./purpose";
import RequestCard from "./RequestCard.vue";
import type { Typed } from "./typed";
import UnsentAnswer from "./UnsentAnswer.vue";
import { promptOf, subjectOf, verdictOf } from "./verdict";

const NOTICE_SHOWN = 10_000;

const props = defineProps<{ requests: Request[]; active?: Snapshot["active"]; conversationId?: string | null }>();
/** An answer was sent, whether or not it was taken. */
const emit = defineEmits<{ sent: [] }>();
const shown = ref(10);
const drafts = useDraft<Record<string, Typed>>("requests", {}, props.conversationId);
const sending = reactive(new Set<string>());
const unsent = computed(() =>
  Object.entries(drafts.value).filter(([id]) => !sending.has(id) && !props.requests.some((it) => it.id === id)),
);
const last = shallowRef<[Request, Reply] | null>(null);
// While there are cards the notice stays, since its going would move them.
watch([last, () => props.requests.length], (_, __, onCleanup) => {
  if (props.requests.length) return;
  const timer = setTimeout(() => (last.value = null), NOTICE_SHOWN);
  onCleanup(() => clearTimeout(timer));
});

const askerOf = ({ stage }: Request) => props.active?.find((visit) => visit.stage === stage);
const purpose = (request: Request) => purposeOf(request, askerOf(request)?.kind);

const untyped = (request: Request): Typed => ({ subject: subjectOf(request), text: "", fields: [], editing: false });

function keep(id: string, typed: Typed | null): void {
  if (typed && (typed.text || typed.fields.length || typed.editing)) drafts.value[id] = typed;
  else delete drafts.value[id];
}

// What was typed goes with a request that is asked again.
watchEffect(() => {
  for (const { id, replaces } of props.requests)
    for (const old of replaces.filter((it) => drafts.value[it])) {
      keep(id, drafts.value[id] ?? drafts.value[old]!);
      keep(old, null);
    }
});

async function send(request: Request, reply: Reply): Promise<void> {
  sending.add(request.id);
  last.value = null;
  try {
    await thenFocusComposer(api.answer(request.id, reply));
    keep(request.id, null);
    if (request.kind !== "question") last.value = [request, reply];
  } catch (error) {
    // Its card is about to go, and the cause must outlast it, even if nothing was typed.
    if (error instanceof ApiError && [404, 409].includes(error.status)) drafts.value[request.id] ??= untyped(request);
    throw error;
  } finally {
    sending.delete(request.id);
    emit("sent");
  }
}
</script>

<template>
  <div class="requests">
    <!-- A card is announced and never focused, so a key that was meant for the composer can't answer it. -->
    <span class="sr-only" role="status">{{
      requests
        .slice(0, shown)
        .map((it) => `${t.kinds[purpose(it)]}: ${promptOf(it)}`)
        .join(" ")
    }}</span>
    <div class="answered" role="status">
      <p v-if="last" class="note">
        <span
          ><strong>{{ verdictOf(...last).badge }}</strong> · {{ subjectOf(...last) }}</span
        >
      </p>
    </div>
    <UnsentAnswer v-for="[id, typed] in unsent" :id :key="id" :typed @dismiss="keep(id, null)" />
    <RequestCard
      v-for="request in requests.slice(0, shown)"
      :key="request.id"
      :request
      :purpose="purpose(request)"
      :typed="drafts[request.id] ?? untyped(request)"
      :send="(reply) => send(request, reply)"
      @type="keep(request.id, $event)"
    >
      <slot :request>{{ askerOf(request)?.kind === "chat" ? "" : askerOf(request)?.name }}</slot>
    </RequestCard>
    <MoreButton v-model="shown" :total="requests.length" />
  </div>
</template>

<style scoped>
.requests {
  position: relative;
}
.answered {
  position: sticky;
  z-index: 1;
  top: 0;
}
.note {
  margin-top: 0.6rem;
  border: 1px solid var(--border);
}
.note > span {
  display: -webkit-box;
  overflow: hidden;
  -webkit-box-orient: vertical;
  -webkit-line-clamp: 3;
}
</style>

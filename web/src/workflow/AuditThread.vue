<script setup lang="ts">
import { computed, onMounted } from "vue";
import type { Conversation } from "../chat/conversation";
import { isCallShown, resultsOf } from "../chat/entries";
import MarkdownText from "../chat/MarkdownText.vue";
import ToolCall from "../chat/ToolCall.vue";
import { useAttempt } from "../ui/attempt";
import ServerText from "../ui/ServerText.vue";
import EventFold from "./EventFold.vue";
import { t } from "./messages";

const props = defineProps<{ conversation: Conversation; thread?: string; busy: boolean }>();
const loading = useAttempt();

const record = computed(() => {
  const events = props.conversation.events.filter(({ data }) => "thread" in data && data.thread === props.thread);
  const results = resultsOf(events);
  const replies = events
    .flatMap((it) => (it.type === "reply" ? [it.data] : []))
    .map(({ text, calls }) => ({
      text,
      calls: calls.filter((it) => isCallShown(it, results.get(it.key))),
    }))
    .filter(({ text, calls }) => text || calls.length);
  return { given: events.find((it) => it.type === "message")?.data.text, replies, results };
});
const draft = computed(() => props.thread && props.conversation.drafts[props.thread]);

onMounted(() =>
  loading.run(async () => {
    while (!props.thread && props.conversation.hasOlder) await props.conversation.loadOlder();
  }),
);
</script>

<template>
  <p v-if="loading.problem" class="note error" role="alert"><ServerText :text="loading.problem" /></p>
  <p v-else-if="!thread && loading.pending" class="muted">{{ t.loading }}</p>
  <template v-else>
    <EventFold v-if="record.given" :label="t.given">
      <pre class="code" tabindex="0">{{ record.given }}</pre>
    </EventFold>
    <div role="group" :aria-label="t.did">
      <template v-for="(reply, index) in record.replies" :key="index">
        <MarkdownText v-if="reply.text" :text="reply.text" />
        <ToolCall
          v-for="call in reply.calls"
          :key="call.key"
          :call
          :result="record.results.get(call.key)"
          :idle="!busy"
        />
      </template>
      <MarkdownText v-if="draft" :text="draft" />
      <p v-if="!record.replies.length && !busy" class="muted">{{ t.didNothing }}</p>
    </div>
  </template>
</template>

<style scoped>
p {
  margin: 0;
}
</style>

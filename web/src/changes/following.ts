import { onUnmounted, ref, watch } from "vue";
import type { Conversation } from "../chat/conversation";
import { useFetched } from "../ui/fetched";
import { lastChange } from "./logged";

const REST = 500;

/** As `useFetched`, and again when the conversation's files change: one request at a time, with a rest between them. */
export function useFollowed<Value>(
  conversation: Conversation,
  load: () => Promise<Value>,
  key: () => unknown,
  run?: string,
) {
  const fetched = useFetched(load, key);
  const stale = ref(false);
  let timer = 0;
  watch(
    () => lastChange(conversation.events, run),
    () => (stale.value = true),
  );
  watch(
    () => conversation.online,
    (online) => (stale.value ||= online && Boolean(fetched.problem)),
  );
  watch(
    () => stale.value && !fetched.pending,
    (due) => {
      clearTimeout(timer);
      if (!due) return;
      timer = window.setTimeout(() => {
        stale.value = false;
        void fetched.refresh();
      }, REST);
    },
  );
  onUnmounted(() => clearTimeout(timer));
  return fetched;
}

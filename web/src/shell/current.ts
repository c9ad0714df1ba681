import { onUnmounted, ref, shallowRef, watch } from "vue";
import { Conversation } from "../chat/conversation";
import { addressedId, INBOX, linkTo } from "./address";

/** The conversation that the address names. `visit` counts switches: a new chat that gets its id is not one. */
export function useCurrentConversation() {
  const conversation = shallowRef(Conversation.open(addressedId()));
  const visit = ref(0);
  const atInbox = ref(location.hash === INBOX);

  function follow() {
    atInbox.value = location.hash === INBOX;
    if (atInbox.value || addressedId() === conversation.value.id) return;
    conversation.value.close();
    conversation.value = Conversation.open(addressedId());
    visit.value++;
  }

  watch(
    () => conversation.value.id,
    (id) => atInbox.value || history.replaceState(null, "", linkTo(id)),
  );
  addEventListener("hashchange", follow);
  onUnmounted(() => {
    removeEventListener("hashchange", follow);
    conversation.value.close();
  });
  return { conversation, visit, atInbox };
}

import { computed, onUnmounted, ref, shallowRef, watch } from "vue";
import { Conversation } from "../chat/conversation";
import { addressedId, INBOX, linkTo } from "./address";
import { address, replaceAddress } from "./navigation";
import { pageAt } from "./pages";

/** What the address names. `visit` counts switches of conversation: a new chat that gets its id is not one. */
export function useCurrent() {
  const conversation = shallowRef(Conversation.open(addressedId(address.value)));
  const visit = ref(0);
  const atInbox = computed(() => address.value === INBOX);
  const page = computed(() => pageAt(address.value));
  const elsewhere = () => atInbox.value || page.value;

  watch(address, () => {
    const id = addressedId(address.value);
    if (elsewhere() || id === conversation.value.id) return;
    conversation.value.close();
    conversation.value = Conversation.open(id);
    visit.value++;
  });
  watch(
    () => conversation.value.id,
    (id) => elsewhere() || replaceAddress(linkTo(id)),
  );
  onUnmounted(() => conversation.value.close());
  return { conversation, visit, atInbox, page };
}

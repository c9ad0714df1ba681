import { nextTick, onMounted, onUnmounted, ref, watch, type Ref } from "vue";

const NEAR_END = 32;

type Element = Readonly<Ref<HTMLElement | null>>;

/** Follows the end while the reader is there, and holds their place when `first` changes as older entries arrive. */
export function useScrolling(pane: Element, content: Element, first: () => unknown) {
  const following = ref(true);
  let lastTop = 0;

  function toEnd() {
    following.value = true;
    if (!pane.value) return;
    pane.value.scrollTop = pane.value.scrollHeight;
    lastTop = pane.value.scrollTop;
  }

  /** Only a move upwards lets go: the end also recedes when a reply grows. */
  function onScroll() {
    if (!pane.value) return;
    const { scrollTop, scrollHeight, clientHeight } = pane.value;
    if (scrollHeight - scrollTop - clientHeight < NEAR_END) following.value = true;
    else if (scrollTop < lastTop) following.value = false;
    lastTop = scrollTop;
  }

  /** What the reader unfolds must not be scrolled away from them. */
  function onClick(event: MouseEvent) {
    if ((event.target as HTMLElement).closest("summary, .more")) following.value = false;
  }

  const sizes = new ResizeObserver(() => {
    onScroll();
    if (following.value) toEnd();
  });
  onMounted(() => [pane.value, content.value].forEach((element) => element && sizes.observe(element)));
  onUnmounted(() => sizes.disconnect());

  watch(first, async () => {
    const anchor = content.value?.querySelector(".entry");
    if (!anchor) return;
    const before = anchor.getBoundingClientRect().top;
    await nextTick();
    pane.value?.scrollBy(0, anchor.getBoundingClientRect().top - before);
  });

  return { following, toEnd, onScroll, onClick };
}

import { nextTick, type Ref, watch } from "vue";

/** An Undo button goes once its work is done. If it had the focus, `fallback` gets it, so the keyboard keeps its place. */
export function keepFocus(changing: () => unknown, fallback: Readonly<Ref<HTMLElement | null>>): void {
  watch(changing, async () => {
    const focused = document.activeElement;
    await nextTick();
    if (focused && !focused.isConnected) fallback.value?.focus({ preventScroll: true });
  });
}

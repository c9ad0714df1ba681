import { watch, type Ref } from "vue";

const NEAR_END = 32;

const frame = () => new Promise(requestAnimationFrame);

/**
 * The chat follows its end, which on a narrow screen is far below the first, recommended card. So while cards are
 * `offered`, the chat rests at their top. A reader who has scrolled elsewhere is left there.
 */
export function useTopInView(entry: Readonly<Ref<HTMLElement | null>>, offered: () => boolean) {
  let held = false;
  watch(offered, async (now) => {
    // The chat scrolls in the first frame that has the cards.
    await frame();
    await frame();
    const pane = entry.value?.closest(".transcript > section");
    if (!entry.value || !pane) return;
    if (!now && held) pane.scrollTop = pane.scrollHeight;
    const atEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < NEAR_END;
    const [box, view] = [entry.value.getBoundingClientRect(), pane.getBoundingClientRect()];
    held = now && atEnd && box.top < view.top && box.bottom > view.top;
    if (held) pane.scrollTop += box.top - view.top;
  });
}

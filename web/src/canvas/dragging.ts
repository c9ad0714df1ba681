import { onScopeDispose, shallowRef } from "vue";
import type { Point } from "./types";

const SLACK = 4;

/**
 * Something that is carried by the pointer. `drop` gets the point in the window, or null for a press that did not
 * move. Escape gives it up.
 */
export function useDragging<Load>(drop: (load: Load, at: Point | null) => void) {
  const dragged = shallowRef<{ load: Load; at: Point } | null>(null);
  let listening = new AbortController();

  function stop() {
    listening.abort();
    dragged.value = null;
  }

  function start(load: Load, press: PointerEvent) {
    if (press.button !== 0) return;
    stop();
    listening = new AbortController();
    const options = { signal: listening.signal, capture: true };
    const move = ({ clientX: x, clientY: y }: PointerEvent) => {
      if (dragged.value || Math.hypot(x - press.clientX, y - press.clientY) > SLACK)
        dragged.value = { load, at: { x, y } };
    };
    const release = () => {
      const at = dragged.value?.at ?? null;
      stop();
      drop(load, at);
    };
    addEventListener("pointermove", move, options);
    addEventListener("pointerup", release, options);
    addEventListener("pointercancel", stop, options);
    addEventListener("keydown", (event) => event.key === "Escape" && stop(), options);
  }

  onScopeDispose(stop);
  return { dragged, start };
}

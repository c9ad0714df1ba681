/**
 * Deleting something puts another thing under the pointer, or gives it the focus. The second half of a double click,
 * or a key that is still held, must not act on that. Unlike `v-steady`, this never makes a first press wait, so it is
 * for what can be undone.
 */

import { MOMENT } from "./steady";

const SLACK = 8;

/** Call it with the click or key press that deleted something. */
export function ignoreEcho(first: MouseEvent | KeyboardEvent): void {
  const listening = new AbortController();
  const listen = <Type extends keyof WindowEventMap>(type: Type, hear: (event: WindowEventMap[Type]) => void) =>
    addEventListener(type, hear, { capture: true, signal: listening.signal });
  let [last, isEcho] = [first.timeStamp, false];

  function swallow(event: Event): void {
    event.preventDefault();
    event.stopPropagation();
  }

  listen("keydown", (event) => (event.repeat ? swallow(event) : listening.abort()));
  listen("pointerdown", (event) => {
    const isNear = "x" in first && Math.hypot(event.x - first.x, event.y - first.y) < SLACK;
    isEcho = isNear && event.timeStamp - last < MOMENT;
    last = event.timeStamp;
    if (isEcho) swallow(event);
    else listening.abort();
  });
  listen("click", (event) => {
    if (isEcho) swallow(event);
    isEcho = false;
  });
}

/**
 * `v-steady` is for a button that decides something. It sees to it that a press was meant for that button, and not for
 * whatever was in its place a moment before, as browsers do for their permission prompts.
 *
 * A click counts only if it began after the button had been at rest for a moment. A button is not at rest when it
 * appears, is uncovered or is moved by the page, or when any such button is clicked. The user's own scrolling is no
 * move. Keys and screen readers reach a button by name and not by place, so they never wait; only a held key is ignored.
 */

import type { Directive } from "vue";
import { t } from "./messages";

/** Longer than the gap in a slow double click. */
export const MOMENT = 600;
const HINT_SHOWN = 4000;

interface Place {
  since: number;
  box: DOMRect;
  /** Differs after any move but scrolling. */
  layout: number[];
  hidden: boolean;
}

const places = new Map<HTMLElement, Place>();
let pressedAt = Infinity;
let lookDue = false;
let nextLook = 0;

function placeOf(button: HTMLElement): Place {
  const box = button.getBoundingClientRect();
  let [top, heights] = [box.top, 0];
  for (let outer = button.parentElement; outer; outer = outer.parentElement) {
    top += outer.scrollTop;
    heights += outer.scrollHeight;
  }
  const covered = !button.closest("dialog") && document.querySelector("dialog:modal") !== null;
  return { since: performance.now(), box, layout: [top, box.left, heights], hidden: document.hidden || covered };
}

/** After a small shift, the pointer is still over the same button. */
function hasMoved(before: Place, now: Place): boolean {
  const { top, left, width, height } = before.box;
  return Math.abs(now.box.top - top) > height / 2 || Math.abs(now.box.left - left) > width / 2;
}

function look(): void {
  clearTimeout(nextLook);
  for (const [button, before] of places) {
    const now = placeOf(button);
    const isRearranged = now.layout.some((measure, index) => Math.abs(measure - before.layout[index]!) > 1);
    if (now.hidden || before.hidden || (isRearranged && hasMoved(before, now))) places.set(button, now);
    else places.set(button, { ...now, since: before.since, box: hasMoved(before, now) ? now.box : before.box });
  }
  const waits = [...places].map(([button, { since, hidden }]) => {
    const wait = since + MOMENT - performance.now();
    if (wait > 0 !== button.hasAttribute("aria-disabled")) button.ariaDisabled = wait > 0 ? "true" : null;
    return wait > 0 && !hidden ? wait : Infinity;
  });
  if (waits.some(Number.isFinite)) nextLook = window.setTimeout(look, Math.min(...waits));
}

/** Once the next frame is drawn: until then a pane that follows its end has yet to scroll. */
function lookSoon(): void {
  if (lookDue || !places.size) return;
  lookDue = true;
  requestAnimationFrame(() =>
    setTimeout(() => {
      lookDue = false;
      look();
    }),
  );
}

function onClick(event: MouseEvent): void {
  const button = [...places.keys()].find((it) => it.contains(event.target as Node));
  const began = Math.min(pressedAt, event.timeStamp);
  pressedAt = Infinity;
  if (!button) return;
  look();
  const isEarly = event.detail === 1 && began < places.get(button)!.since + MOMENT;
  if (isEarly || event.detail > 1) {
    event.preventDefault();
    event.stopPropagation();
  }
  if (event.detail < 2) document.querySelector(".too-soon")?.remove();
  if (isEarly) hint(button);
  for (const place of places.values()) place.since = performance.now();
  look();
}

function onKey(event: KeyboardEvent): void {
  const target = event.target as HTMLElement;
  // Enter in a field presses its form's button.
  const reach = (target instanceof HTMLInputElement && target.form) || target.closest("button");
  if (event.repeat && event.key === "Enter" && [...places.keys()].some((it) => reach?.contains(it)))
    event.preventDefault();
}

function hint(button: HTMLElement): void {
  const { bottom, left } = button.getBoundingClientRect();
  const note = Object.assign(document.createElement("p"), { className: "note warn too-soon", role: "alert" });
  note.textContent = t.tooSoon;
  note.style.setProperty("--top", `${bottom}px`);
  note.style.setProperty("--left", `${left}px`);
  (button.closest("dialog") ?? document.body).append(note);
  setTimeout(() => note.remove(), HINT_SHOWN);
}

const changes = new MutationObserver(lookSoon);
addEventListener("scroll", lookSoon, true);
addEventListener("resize", lookSoon);
addEventListener("visibilitychange", look, true);
addEventListener("pointerdown", (event) => (pressedAt = event.timeStamp), true);
addEventListener("click", onClick, true);
addEventListener("keydown", onKey, true);

export const vSteady: Directive<HTMLElement> = {
  mounted(button) {
    changes.observe(document.body, { subtree: true, childList: true, attributes: true, characterData: true });
    button.ariaDisabled = "true";
    // It counts as hidden until it has been drawn.
    places.set(button, { ...placeOf(button), hidden: true });
    lookSoon();
  },
  unmounted(button) {
    places.delete(button);
    if (!places.size) changes.disconnect();
  },
};

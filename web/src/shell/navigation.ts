/**
 * The browser changes the address before a guard can answer. So each entry of the history carries its place in it, and
 * a refused move is undone by going back as far as it came, which leaves Back and Forward as they were.
 */

import { ref } from "vue";
import { isGuarded, mayLeave } from "./leaving";

/** The fragment of the page that is shown. It lags behind the browser's while a guard is asking. */
export const address = ref("");

let shownPlace = 0;
let browserPlace = 0;
let asking = false;

function notePlace() {
  browserPlace = history.state?.place ?? browserPlace + 1;
  history.replaceState({ place: browserPlace }, "");
}

function settle() {
  shownPlace = browserPlace;
  address.value = location.hash;
}

/** Asks no guard, and adds nothing to the history. */
export function replaceAddress(fragment: string): void {
  history.replaceState(history.state, "", fragment);
  settle();
}

async function follow() {
  notePlace();
  if (asking) return;
  if (location.hash === address.value || !isGuarded()) return settle();
  asking = true;
  const allowed = await mayLeave().finally(() => (asking = false));
  if (allowed) settle();
  else if (shownPlace !== browserPlace) history.go(shownPlace - browserPlace);
  else replaceAddress(address.value);
}

/** Shows the page at once. The browser's `hashchange` comes a task later, so a key could reach the page that is left. */
export function goTo(fragment: string): void {
  if (fragment === location.hash) return;
  history.pushState(null, "", fragment);
  void follow();
}

function followLink(event: MouseEvent) {
  const link = (event.target as Element).closest('a[href^="#/"]:not([target])');
  const modified = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
  if (!link || modified || event.button !== 0 || event.defaultPrevented) return;
  event.preventDefault();
  goTo(link.getAttribute("href")!);
}

export function followAddress(): void {
  notePlace();
  settle();
  addEventListener("click", followLink);
  addEventListener("hashchange", follow);
}

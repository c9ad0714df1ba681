import { onUnmounted } from "vue";

/** Fetches again every few seconds, while the page can be seen. */
export function keepFresh(fetched: { pending: boolean; refresh: () => unknown }, seconds: number): void {
  const timer = setInterval(() => document.hidden || fetched.pending || fetched.refresh(), seconds * 1000);
  onUnmounted(() => clearInterval(timer));
}

import { onUnmounted, ref, type Ref } from "vue";

/** Takes files dropped anywhere on the page, where the browser would otherwise leave the chat to show them. */
export function useFileDrop(take: (files: File[]) => void): Ref<boolean> {
  const hovering = ref(false);
  const listening = new AbortController();

  function onDrag(event: DragEvent) {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    hovering.value = event.type === "dragover";
    if (event.type === "drop") take([...event.dataTransfer.files]);
  }

  for (const type of ["dragover", "dragleave", "drop"] as const) {
    addEventListener(type, onDrag, { signal: listening.signal });
  }
  onUnmounted(() => listening.abort());
  return hovering;
}

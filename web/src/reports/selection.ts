import { onMounted, onUnmounted, type Ref, ref } from "vue";

/** The text that is selected within `element`. Of a selection that reaches beyond it, only the part inside. */
export function useSelection(element: Readonly<Ref<HTMLElement | null>>): Ref<string> {
  const selected = ref("");

  function read() {
    const selection = getSelection();
    const chosen = selection?.rangeCount ? selection.getRangeAt(0) : null;
    const text = element.value?.querySelector(".markdown");
    if (!chosen || !text || !chosen.intersectsNode(text)) return void (selected.value = "");
    const inside = chosen.cloneRange();
    if (!text.contains(inside.startContainer)) inside.setStart(text, 0);
    if (!text.contains(inside.endContainer)) inside.setEnd(text, text.childNodes.length);
    // A range's text runs cells and paragraphs together.
    const copy = inside.cloneContents();
    copy.querySelectorAll("th, td").forEach((cell) => cell.append(" "));
    copy.querySelectorAll("p, li, tr, br, h2, h3, h4, h5, h6").forEach((block) => block.after("\n"));
    selected.value = (copy.textContent ?? "").trim();
  }

  onMounted(() => document.addEventListener("selectionchange", read));
  onUnmounted(() => document.removeEventListener("selectionchange", read));
  return selected;
}

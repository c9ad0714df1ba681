import { shallowRef, watch } from "vue";
import { guardLeaving } from "../shell/leaving";

/** Asks before unsaved work is left. While `answer` is set, the question is to be shown. */
export function useUnsaved(isDirty: () => boolean) {
  const answer = shallowRef<((leave: boolean) => void) | null>(null);

  async function mayLeave(): Promise<boolean> {
    if (!isDirty()) return true;
    answer.value?.(false);
    return new Promise((resolve) => {
      answer.value = (leave) => {
        answer.value = null;
        resolve(leave);
      };
    });
  }

  watch(isDirty, (dirty, _, onCleanup) => {
    if (!dirty) return;
    const warn = (event: Event) => event.preventDefault();
    addEventListener("beforeunload", warn);
    onCleanup(() => removeEventListener("beforeunload", warn));
    onCleanup(guardLeaving(mayLeave));
  });
  return { answer, mayLeave };
}

import { effectScope, reactive, watch } from "vue";
import { session } from "../api/client";
import { useDraft } from "../ui/drafts";

/** Secret inputs are never stored, but they too must outlast a look at the canvas. */
const inMemory = new Map<string, Map<string, string>>();
watch(session, () => inMemory.clear());

/** The inputs that are typed in a candidate's card, by name. Clear it once they are sent. */
export function useTypedInputs(place: string, specs: () => Record<string, { secret?: unknown }>): Map<string, string> {
  const draft = useDraft<[string, string][]>(`plan.${place}`, []);
  const typed = inMemory.get(place) ?? reactive(new Map(draft.value));
  if (!inMemory.has(place)) {
    inMemory.set(place, typed);
    // The card may have gone by the time that they are cleared.
    effectScope(true).run(() =>
      watch(
        typed,
        () => (draft.value = [...typed].filter(([name]) => Object.hasOwn(specs(), name) && !specs()[name]?.secret)),
      ),
    );
  }
  return typed;
}

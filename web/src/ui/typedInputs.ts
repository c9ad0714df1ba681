import { effectScope, reactive, type ShallowRef, shallowRef, watch } from "vue";
import { session } from "../api/client";
import { useDraft } from "./drafts";

type Specs = () => Record<string, { secret?: unknown } | null>;

/** Secret inputs are never stored, but they too must outlast a look at another page. */
const inMemory = new Map<string, { typed: Map<string, string>; specs: ShallowRef<Specs> }>();
watch(session, () => inMemory.clear());

/** What is typed for a workflow's inputs, by name. Clearing it drops the draft. */
export function useTypedInputs(key: string, current: Specs): Map<string, string> {
  const known = inMemory.get(key);
  if (known) {
    known.specs.value = current;
    return known.typed;
  }
  const draft = useDraft<[string, string][]>(key, []);
  const [typed, specs] = [reactive(new Map(draft.value)), shallowRef(current)];
  const isPublic = (name: string) => Object.hasOwn(specs.value(), name) && !specs.value()[name]?.secret;
  inMemory.set(key, { typed, specs });
  // The form may have gone by the time that they are cleared.
  effectScope(true).run(() =>
    watch(
      () => JSON.stringify([...typed].filter(([name]) => isPublic(name))),
      (kept) => (draft.value = JSON.parse(kept)),
    ),
  );
  return typed;
}

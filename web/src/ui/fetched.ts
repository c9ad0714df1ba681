import { shallowReactive, watch } from "vue";
import { reasonOf } from "../api/client";

/** What `load` gives, fetched anew whenever `key` changes. Of two that overlap, the later counts. */
export function useFetched<Value>(load: () => Promise<Value>, key: () => unknown = () => null) {
  let latest = 0;
  const fetched = shallowReactive({
    /** Null until the first answer. The last one stays while the next is pending, and if that fails. */
    value: null as Value | null,
    pending: false,
    problem: "",
    async refresh(): Promise<void> {
      const mine = ++latest;
      fetched.pending = true;
      const outcome = await load().then(
        (value) => ({ value, problem: "" }),
        (error) => ({ problem: reasonOf(error) }),
      );
      if (mine === latest) Object.assign(fetched, outcome, { pending: false });
    },
  });
  watch(key, fetched.refresh, { immediate: true });
  return fetched;
}

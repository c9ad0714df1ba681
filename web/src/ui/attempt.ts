import { reactive } from "vue";
import { reasonOf } from "../api/client";

/** One call to the server at a time, and why the last one failed. */
export function useAttempt() {
  const attempt = reactive({
    pending: false,
    problem: "",
    async run(work: () => Promise<unknown>): Promise<void> {
      if (attempt.pending) return;
      attempt.pending = true;
      attempt.problem = "";
      try {
        await work();
      } catch (error) {
        attempt.problem = reasonOf(error);
      } finally {
        attempt.pending = false;
      }
    },
  });
  return attempt;
}

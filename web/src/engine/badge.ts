import type { Conversation } from "../chat/conversation";
import { t as status } from "../status/messages";
import { TONES } from "../status/wording";
import { t } from "./messages";
import type { Visit } from "./visits";

/** What to say of a visit beside its name. One that simply finished needs no word. */
export function badgeOf(
  visit: Visit,
  { busy, online }: Conversation,
): { badge?: string; tone?: string; busy: boolean } {
  const { state, errors, effect, finished } = visit;
  const rejections = visit.events.filter(({ data }) => "step" in data && data.step === "refused").length;
  const retried = errors.length + rejections ? status.onTry(errors.length + rejections + 1) : undefined;
  if (visit.reused && state !== "rejected" && state !== "failed") return { badge: status.states.reused, busy: false };
  if (state === "running") return { badge: retried, busy: busy && online };
  if (finished?.verdict === "override") return { badge: t.byHand(finished.by ?? ""), tone: "warn", busy: false };
  if (state === "skipped" && errors.length) return { badge: t.skippedOnError, tone: "warn", busy: false };
  if (state !== "done") return { badge: status.states[state], tone: TONES[state], busy: false };
  if (effect?.step === "effect_reused") return { badge: status.states.reused, busy: false };
  return { badge: retried, busy: false };
}

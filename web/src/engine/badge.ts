import type { Conversation } from "../chat/conversation";
import { t as status } from "../status/messages";
import { labelOf, TONES } from "../status/wording";
import { t } from "./messages";
import type { Visit } from "./visits";

/** What to say of a visit beside its name. One that simply finished needs no word. */
export function badgeOf(
  visit: Visit,
  { busy, online }: Conversation,
): { badge?: string; tone?: string; busy: boolean } {
  const { state, errors, effect, finished, retries, reused } = visit;
  const label = labelOf({ outcome: finished?.outcome ?? state, reused: reused || effect?.step === "effect_reused" });
  const retried = retries ? status.onTry(retries + 1) : undefined;
  if (label === "running" || label === "done") return { badge: retried, busy: label === "running" && busy && online };
  if (label === "overridden") return { badge: status.byHand(finished?.by ?? ""), tone: "warn", busy: false };
  if (label === "skipped" && errors.length) return { badge: t.skippedOnError, tone: "warn", busy: false };
  return { badge: status.states[label], tone: TONES[label], busy: false };
}

import type { Conversation } from "../chat/conversation";
import { t } from "./messages";
import type { Visit } from "./visits";

const TONES: Partial<Record<Visit["state"], string>> = { failed: "error", rejected: "warn", waiting: "warn" };

/** What to say of a visit beside its name. One that simply finished needs no word. */
export function badgeOf(
  visit: Visit,
  { busy, online }: Conversation,
): { badge?: string; tone?: string; busy: boolean } {
  const { state, errors, effect, finished } = visit;
  if (visit.reused) return { badge: t.reused, busy: false };
  if (state === "running") return { badge: errors.length ? t.retry(errors.length) : undefined, busy: busy && online };
  if (finished?.verdict === "override") return { badge: t.byHand(finished.by ?? ""), tone: "warn", busy: false };
  if (state === "skipped" && errors.length) return { badge: t.skippedOnError, tone: "warn", busy: false };
  if (state !== "done") return { badge: t.states[state], tone: TONES[state], busy: false };
  if (effect?.step === "effect_reused") return { badge: t.reused, busy: false };
  return { badge: errors.length ? t.afterRetries(errors.length) : undefined, busy: false };
}

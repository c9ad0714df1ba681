import type { Visit } from "../engine/visits";
import type { Ledger } from "./api";
import { t } from "./messages";

/** What an `evidence` stage gave. One that was passed by hand gave nothing. */
export function ledgerOf({ kind, finished }: Visit): Ledger | null {
  const output = kind === "evidence" ? finished?.output : undefined;
  return output?.items ? (output as unknown as Ledger) : null;
}

export function tallyOf({ items, gaps, cut }: Ledger): string {
  const verified = items.filter((item) => item.verified).length;
  const parts = [t.items(items.length), t.countVerified(verified), gaps.length && t.countGaps(gaps.length)];
  return [...parts, cut.length && t.countCut].filter(Boolean).join(" · ");
}

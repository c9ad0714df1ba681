import { reactive } from "vue";

export const PAGE = 50;
const HOURS = { hour: 1, day: 24, week: 7 * 24, month: 30 * 24 };
export type Period = "" | keyof typeof HOURS | "dates";

export const noFilter = () => ({ workflow: "", status: "", hash: "", period: "" as Period, from: "", to: "" });

/** It outlives the page, so that coming back from a timeline finds the same list. */
export const chosen = reactive({ filter: noFilter(), page: 0 });

/** The start of a local day, `later` days after the one that a date field holds. */
function midnight(day: string, later: number): string | null {
  const date = new Date(`${day}T00:00`);
  date.setDate(date.getDate() + later);
  return date.getFullYear() > 1970 && date.getFullYear() < 9999 ? date.toISOString() : null;
}

export function queryOf({ filter, page }: typeof chosen): Record<string, string | number | null> {
  const { period } = filter;
  const times: Record<string, string | null> =
    period === "dates"
      ? { since: midnight(filter.from, 0), until: midnight(filter.to, 1) }
      : { since: period ? new Date(Date.now() - HOURS[period] * 3_600_000).toISOString() : null };
  const [workflow, status, hash] = [filter.workflow || null, filter.status || null, filter.hash || null];
  return { workflow, status, hash, ...times, offset: page * PAGE, limit: PAGE };
}

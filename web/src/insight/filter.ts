/** What is chosen on the list and the dashboard. It lives in the address, and their links pass it on. */

import { computed } from "vue";
import { pathOf } from "../shell/address";
import { address, replaceAddress } from "../shell/navigation";

export const PAGE = 50;
export const STATES = ["running", "waiting", "done", "stopped", "failed", "amended"] as const;
export const PERIOD_DAYS = { hour: 1 / 24, day: 1, week: 7, month: 30, quarter: 90 };

const oneOf = <Name extends string>(names: readonly Name[], given: string): Name | "" =>
  names.find((name) => name === given) ?? "";

/** An address may have been typed, so a value that makes no sense counts as none. */
export const filter = computed(() => {
  const given = new URLSearchParams(address.value.slice(pathOf(address.value).length));
  const text = (name: string) => given.get(name) ?? "";
  return {
    q: text("q").slice(0, 200),
    workflow: text("workflow"),
    state: oneOf(STATES, text("state")),
    hash: text("hash"),
    period: oneOf([...(Object.keys(PERIOD_DAYS) as (keyof typeof PERIOD_DAYS)[]), "dates"], text("period")),
    from: text("from"),
    to: text("to"),
    /** How many of the latest runs the list passes over. */
    skip: /^\d{1,9}$/.test(text("skip")) ? Number(text("skip")) : 0,
    /** The version whose stages the dashboard shows. */
    stages: text("stages"),
  };
});
type Filter = typeof filter.value;

export function withFilter(path: string, chosen: Partial<Filter> = filter.value): string {
  const pairs = Object.entries(chosen).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

export const choose = (changes: Partial<Filter>): void =>
  replaceAddress(withFilter(pathOf(address.value), { ...filter.value, skip: 0, ...changes }));

export const clearFilter = (): void => replaceAddress(pathOf(address.value));

/** For `v-model`. A new value also makes the `others`' changes. */
export const field = <Name extends keyof Filter>(name: Name, others: Partial<Filter> = {}) =>
  computed({ get: () => filter.value[name], set: (value) => choose({ ...others, [name]: value }) });

/** The start of a local day, `later` days after the one that a date field holds. */
function midnight(day: string, later: number): string | null {
  const date = new Date(`${day}T00:00`);
  date.setDate(date.getDate() + later);
  return date.getFullYear() > 1970 && date.getFullYear() < 9999 ? date.toISOString() : null;
}

export function listQuery(): Record<string, string | number | null> {
  const { q, workflow, state, hash, period, from, to, skip } = filter.value;
  const times: Record<string, string | null> =
    period === "dates"
      ? { since: midnight(from, 0), until: midnight(to, 1) }
      : { since: period ? new Date(Date.now() - PERIOD_DAYS[period] * 86_400_000).toISOString() : null };
  return {
    q,
    workflow: workflow || null,
    state: state || null,
    hash: hash || null,
    ...times,
    offset: skip,
    limit: PAGE,
  };
}

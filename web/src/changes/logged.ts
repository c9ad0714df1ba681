/** What a conversation's events say about its files. */

import type { InjectionKey, Ref } from "vue";
import type { Event, EventOf } from "../api/types";

type ByCall = Map<string, EventOf<"files_changed">>;

export const CHANGED_BY_CALL: InjectionKey<Ref<ByCall>> = Symbol("changed by call");

export const changedByCall = (events: Event[]): ByCall =>
  new Map(
    events.flatMap((event) =>
      event.type === "files_changed" && (event.data.count || event.data.uncovered.length)
        ? [[event.data.key, event]]
        : [],
    ),
  );

/** The number of the latest event that took changes back or made some. With `run`, only that run's making counts. */
export const lastChange = (events: Event[], run?: string): number | undefined =>
  events.findLast(
    ({ type, run_id }) => type === "files_undone" || (type === "files_changed" && (!run || run === run_id)),
  )?.seq;

/** Whether a person's undo was the last to take files back. Feedback and a restart do so too, and can also be redone. */
export const isUndoneByHand = (events: Event[]): boolean =>
  events.findLast((event) => event.type === "files_undone")?.data.cause === "undo";

/** From the flat log to what the transcript shows: the chat's own events, and between them the engine's visits. */

import type { Event, EventOf, Records, Snapshot } from "../api/types";
import { isShown } from "../chat/entries";
import { ancestorsOf, isLive, trackOf, type Visit } from "./visits";

/** Visits with nothing of the chat between them. */
export interface Stretch {
  seq: number;
  visits: Visit[];
}

export interface Timeline {
  entries: (Event | Stretch)[];
  /** The visits of the snapshot's run, its earlier revisions included, by id. */
  current: Map<string, Visit>;
  /** Some visit began before the first event that is loaded. */
  cut: boolean;
}

type Log = { events: Event[]; snapshot: Snapshot | null; records: Records };
type OfRun = EventOf<"workflow_progress" | "workflow_review_progress">;

const made = new WeakMap<Event[], Timeline & Pick<Log, "snapshot">>();

export function timelineOf({ events, snapshot, records }: Log): Timeline {
  let timeline = made.get(events);
  if (timeline?.snapshot !== snapshot)
    made.set(events, (timeline = { ...new Fold(snapshot, records).over(events), snapshot }));
  return timeline!;
}

class Fold {
  private entries: Timeline["entries"] = [];
  private cut = false;
  /** An amendment shares its visits with the run that it amends. Feedback starts afresh, with copies of some. */
  private runs = new Map<string | null, Map<string, Visit>>();
  /** For the visits of a revision that feedback made, those of the run before it. */
  private earlier = new Map<Map<string, Visit>, Map<string, Visit>>();
  private threads = new Map<string, Visit>();
  private lastFinished?: Visit;

  constructor(
    private snapshot: Snapshot | null,
    private records: Records,
  ) {}

  over(events: Event[]): Timeline {
    const open = new Set(this.snapshot?.requests.map((request) => request.id));
    events.forEach((event, index) => {
      if (!this.took(event) && isShown(event, events[index - 1], open)) this.entries.push(event);
    });
    const current = this.visitsOf(this.snapshot?.run_id ?? null);
    this.settle(current);
    for (const [run, retried] of Object.entries(this.records.retries)) {
      for (const [id, visit] of this.visitsOf(run)) visit.retries = retried[id];
    }
    return { entries: this.entries, current, cut: this.cut && (events[0]?.seq ?? 1) > 1 };
  }

  /** Whether it belongs to a visit, and so has no entry of its own. */
  private took(event: Event): boolean {
    if (event.type === "workflow_progress" || event.type === "workflow_review_progress") return this.ofRun(event);
    if (event.type === "files_changed" && event.data.by === "stage" && event.data.count) {
      const visit = this.visitsOf(event.run_id).get(event.data.visit ?? "");
      if (visit) visit.changed = event;
    }
    if (event.type === "message" && event.data.speaker) {
      const author = this.lastFinished;
      if (author?.finished?.summary !== event.data.text) return false;
      // In a branch the card may be folded away. Elsewhere it is the message, and stands before what followed.
      author.shared = Boolean(author.parent);
      return !author.shared;
    }
    const aimed = event.type === "message" && event.data.visit;
    if (event.type !== "reply" && event.type !== "tool_result" && !aimed) return false;
    const visit = this.threads.get(event.data.thread);
    this.cut ||= !visit && event.data.thread.startsWith("agent:");
    return Boolean(visit?.events.push(event));
  }

  private ofRun(event: OfRun): boolean {
    const { data, seq } = event;
    if (data.step === "started" && data.parent) {
      this.runs.set(event.run_id, this.visitsOf(data.parent));
      // The log ends a live run in order to amend it. To a reader it goes on.
      const last = this.entries.at(-1);
      const isStop = last && "type" in last && last.type === "workflow_stopped";
      if (isStop && this.records.amended.includes(data.parent)) this.entries.pop();
      if (data.feedback) return this.revise(event, data.feedback.reused);
    }
    if (data.step === "started" || data.step === "resumed") return false;
    if (data.step === "tests_found" && data.source !== "person") {
      // It is logged in the run's first visit, and belongs before that visit's card.
      const last = this.entries.at(-1);
      if (!last || !("visits" in last)) return false;
      this.entries.splice(-1, 0, event);
      return true;
    }
    const visits = this.visitsOf(event.run_id);
    if (data.step === "skipped") {
      this.place({ ...blank(seq, data.stage), within: data.within, state: "skipped" }, visits);
      return true;
    }
    if (data.step === "entered") {
      const { kind, name, within, thread, values } = data;
      const entered = { ...blank(seq, data.stage), id: data.visit, kind, name, within, thread, values };
      this.place(entered, visits);
      if (kind === "report") for (const it of visits.values()) it.superseded ||= isSamePlace(it, entered);
      visits.set(data.visit, entered);
      if (thread) this.threads.set(thread, visits.get(data.visit)!);
      if (kind === "chat") this.threads.delete("main");
      return kind !== "chat";
    }
    const ofEngine = event.type === "workflow_progress" && data.step !== "finished" && data.step !== "reminded";
    const visit = visits.get(data.visit) ?? (ofEngine ? this.unseen(data.visit, seq, visits) : undefined);
    if (!visit) return false;
    if (!visit.stage) visit.stage = visit.name = data.stage;
    switch (data.step) {
      case "routed":
        visit.routed = data;
        break;
      case "effect_started":
      case "effect_reused":
        visit.effect = data;
        break;
      case "errored":
        visit.errors.push(data);
        visit.state = data.retrying ? "running" : "failed";
        break;
      case "cancelled":
        // A branch that failed is cancelled too, once the others have met the join.
        if (visit.state !== "failed") visit.state = "cancelled";
        break;
      case "finished":
        visit.finished = data;
        visit.run = event.run_id;
        visit.state = data.status;
        this.lastFinished = visit;
        break;
      default:
        visit.events.push(event);
    }
    return visit.kind !== "chat";
  }

  /** The log does not replay what a revision reuses, so those visits are copied to stand after its start. */
  private revise(start: OfRun, reused: string[]): true {
    const before = this.visitsOf(start.run_id);
    const visits = new Map<string, Visit>();
    this.runs.set(start.run_id, visits);
    this.earlier.set(visits, before);
    this.entries.push(start);
    const kept = new Set(reused);
    this.cut ||= reused.some((id) => !before.has(id));
    for (const [id, old] of before) {
      if (kept.has(id) && old.kind !== "chat") {
        const { state, finished, routed } = old;
        const copy = visits.get(id) ?? this.unseen(id, start.seq, visits);
        Object.assign(copy, { state, finished, routed, run: start.run_id, reused: true, superseded: old.superseded });
        if (copy.parent && old.parent?.concurrent) copy.parent.concurrent = true;
      }
      old.superseded = true;
    }
    return true;
  }

  private place(visit: Visit, visits: Map<string, Visit>): Visit {
    const [outer, id] = [visit.within.slice(0, -1), visit.within.at(-1)?.visit];
    const parent = (visit.parent = id ? (visits.get(id) ?? this.unseen(id, visit.seq, visits, outer)) : undefined);
    const last = this.entries.at(-1);
    if (visit.kind === "chat") ancestorsOf(visit).forEach((ancestor) => (ancestor.opened = true));
    else if (parent && !parent.opened) {
      const sibling = parent.children.at(-1);
      parent.concurrent ||= sibling && trackOf(sibling) !== trackOf(visit) && isLive(sibling);
      parent.children.push(visit);
    } else if (last && "visits" in last) last.visits.push(visit);
    else this.entries.push({ seq: visit.seq, visits: [visit] });
    return visit;
  }

  /** A visit that began in the revision before, or before the first event that is loaded. */
  private unseen(id: string, seq: number, visits: Map<string, Visit>, within: Visit["within"] = []): Visit {
    const old = this.earlier.get(visits)?.get(id);
    this.cut ||= !old;
    const active = this.snapshot?.active.find((it) => it.visit === id);
    const fresh = { ...blank(seq, old?.stage ?? active?.stage ?? ""), id, within: old?.within ?? within };
    const visit = this.place(old ? { ...fresh, kind: old.kind, name: old.name, thread: old.thread } : fresh, visits);
    if (visit.thread) this.threads.set(visit.thread, visit);
    visits.set(id, visit);
    return visit;
  }

  /** Only the snapshot knows that a visit waits, or that one that failed is being tried again. */
  private settle(current: Map<string, Visit>): void {
    for (const visits of new Set(this.runs.values())) {
      for (const visit of visits.values()) if (isLive(visit)) visit.state = "stopped";
    }
    for (const { visit: id, state, kind } of this.snapshot?.active ?? []) {
      const carried = this.earlier.get(current)?.get(id);
      const visit = current.get(id) ?? (carried && this.unseen(id, carried.seq, current));
      if (!visit) this.cut ||= kind !== "chat";
      else visit.state = state;
    }
  }

  private visitsOf(run: string | null): Map<string, Visit> {
    if (!this.runs.has(run)) this.runs.set(run, new Map());
    return this.runs.get(run)!;
  }
}

const isSamePlace = (one: Visit, other: Visit) =>
  one.stage === other.stage && one.parent === other.parent && trackOf(one) === trackOf(other);

function blank(seq: number, stage: string): Visit {
  const about = { id: "", seq, stage, name: stage, kind: "", within: [], thread: null, values: {} };
  return { ...about, state: "running", children: [], events: [], errors: [] };
}

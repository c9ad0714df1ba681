import { shallowReactive } from "vue";
import { api, ApiError, newKey, reasonOf } from "../api/client";
import type { Event, Poll, Queued, Records, Snapshot, StageOutline } from "../api/types";
import { backOff, pause } from "../ui/pause";

const PAGE = 300;
const WAIT_SECONDS = 25;
/** A poll that has been silent for this long is on a dead connection. */
const SILENCE = (WAIT_SECONDS + 15) * 1000;
/** The server answers at every token of a reply. */
const BETWEEN_POLLS = { visible: 80, hidden: 1000 };

/** One conversation as the server has it. Fields are replaced, never changed in place: only they are reactive. */
export class Conversation {
  title = "";
  /** The latest events, with no gaps. */
  events: Event[] = [];
  snapshot: Snapshot | null = null;
  stages: StageOutline[] = [];
  records: Records = { amended: [], retries: {} };
  drafts: Record<string, string> = {};
  queued: Queued[] = [];
  unread: number[] = [];
  unanswered: Poll["unanswered"] = null;
  busy = false;
  unfinished = false;
  trouble: string | null = null;
  online = true;
  /** While not online: what the server said, if it answered at all. */
  outage: string | null = null;
  loaded: boolean;
  /** Why it can't be followed, when trying again would not help. */
  failure: ApiError | null = null;
  /** The next run is to start in a new worktree. */
  wantsWorktree = false;

  private readonly closing = new AbortController();
  private creationKey = newKey();
  private older: Promise<void> | null = null;

  /** `id` is null for a new chat, which the server learns of at `deliver()`. */
  static open(id: string | null): Conversation {
    const conversation = shallowReactive(new Conversation(id)) as Conversation;
    if (id) void conversation.follow(id);
    return conversation;
  }

  private constructor(public id: string | null) {
    this.loaded = id === null;
  }

  get hasOlder(): boolean {
    return (this.events[0]?.seq ?? 1) > 1;
  }

  get waiting(): boolean {
    return Boolean(this.snapshot?.requests.length);
  }

  /** The program that runs the agent, if that is not Handrail. */
  get host(): string | null {
    return this.snapshot?.host ?? null;
  }

  /** A new chat is created for `send`, and removed again if the server refuses what was sent. */
  async deliver(send: (id: string) => Promise<unknown>): Promise<void> {
    const id = this.id ?? (await this.create()).conversation_id;
    try {
      await send(id);
    } catch (error) {
      // After no answer, or a failure in the server, it may have arrived.
      const refused = error instanceof ApiError && error.status >= 400 && error.status < 500;
      if (refused && !this.id) await this.discard(id);
      else this.adopt(id);
      throw error;
    }
    this.adopt(id);
  }

  chooseWorktree(wanted: boolean): void {
    this.wantsWorktree = wanted;
  }

  loadOlder(count = PAGE): Promise<void> {
    return (this.older ??= this.prependPage(count).finally(() => (this.older = null)));
  }

  close(): void {
    this.closing.abort();
  }

  private create() {
    // A key stands for one request, and the choice may have changed since a try that got no answer.
    return api.create(this.creationKey + (this.wantsWorktree ? "-worktree" : ""), this.wantsWorktree);
  }

  private async discard(id: string): Promise<void> {
    this.creationKey = newKey();
    // The refusal is what the user needs to hear of, not a failure to tidy up.
    await api.remove(id).catch(() => undefined);
  }

  private adopt(id: string): void {
    if (this.id) return;
    this.id = id;
    this.wantsWorktree = false;
    void this.follow(id);
  }

  private async prependPage(count: number): Promise<void> {
    const first = this.events[0];
    if (!this.id || !first || !this.hasOlder) return;
    const page = await api.eventsBefore(this.id, first.seq, count);
    if (this.events[0] === first) this.events = [...page, ...this.events];
  }

  private async follow(id: string): Promise<void> {
    let etag: string | null = null;
    let failures = 0;
    while (!this.closing.signal.aborted) {
      const after = this.events.at(-1)?.seq ?? 0;
      try {
        const query = { after, wait: etag ? WAIT_SECONDS : 0, tail: after ? undefined : PAGE };
        const signal = AbortSignal.any([this.closing.signal, AbortSignal.timeout(SILENCE)]);
        const answer = await api.poll(id, query, etag, signal);
        etag = answer.etag;
        if (answer.body && answer.body.seq < after) {
          // The log is shorter than what is shown, as after a restored backup.
          this.events = [];
          etag = null;
        } else if (answer.body) this.take(answer.body);
        failures = 0;
        this.online = true;
        await pause(BETWEEN_POLLS[document.visibilityState]);
      } catch (error) {
        if (this.closing.signal.aborted) return;
        const failure = error instanceof ApiError ? error : new ApiError(0, "unexpected", reasonOf(error));
        if (isFinal(failure)) {
          this.failure = failure;
          return;
        }
        // With no ETag the next poll is answered at once, and in full.
        etag = null;
        this.outage = failure.code === "offline" ? null : failure.message;
        this.online = ++failures < 2;
        await pause(backOff(failures));
      }
    }
  }

  private take(poll: Poll): void {
    if (poll.events.length) this.events = [...this.events, ...poll.events];
    this.title = poll.title;
    const { workflow, stages, ...records } = poll.session_data;
    this.snapshot = keep(this.snapshot, workflow);
    this.stages = keep(this.stages, stages);
    this.records = keep(this.records, records);
    this.queued = keep(this.queued, poll.queued);
    this.unread = keep(this.unread, poll.unread);
    this.unanswered = keep(this.unanswered, poll.unanswered);
    this.drafts = poll.drafts;
    this.busy = poll.busy;
    this.unfinished = poll.unfinished;
    this.trouble = poll.trouble;
    this.loaded = true;
  }
}

const isFinal = ({ status }: ApiError) => status >= 400 && status < 500 && status !== 408 && status !== 429;

/** So that a streamed token redraws only the draft. */
const keep = <Value>(old: Value, fresh: Value): Value => (JSON.stringify(old) === JSON.stringify(fresh) ? old : fresh);

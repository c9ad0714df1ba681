import { shallowReactive } from "vue";
import { api, reasonOf } from "../api/client";
import type { Schemas } from "../api/types";
import { pause } from "../ui/pause";
import { mayApprove } from "./rights";

const MOST = 200;
const BETWEEN_REFRESHES = { visible: 3000, hidden: 15_000 };

/** The requests that the user may answer as an approver, kept fresh until it is closed. */
export class Inbox {
  entries: Schemas["InboxEntry"][] = [];
  more = false;
  loaded = false;
  problem = "";

  private etag: string | null = null;
  private latest = 0;
  private closed = false;

  static open(): Inbox {
    const inbox = shallowReactive(new Inbox()) as Inbox;
    void inbox.follow();
    return inbox;
  }

  /** One that the user has approved stays until it has its quorum, but needs nothing more of them. */
  get count(): number {
    return this.entries.filter(({ request }) => mayApprove(request)).length;
  }

  /** Never fails: `problem` says why it is stale. Of two that overlap, the later counts. */
  async refresh(): Promise<void> {
    const mine = ++this.latest;
    try {
      const { body, etag } = await api.inbox(MOST, this.etag);
      if (mine !== this.latest) return;
      if (body) [this.entries, this.more] = [body.requests, body.more];
      this.etag = etag;
      this.loaded = true;
      this.problem = "";
    } catch (error) {
      if (mine === this.latest) this.problem = reasonOf(error);
    }
  }

  close(): void {
    this.closed = true;
  }

  private async follow(): Promise<void> {
    while (!this.closed) {
      await this.refresh();
      await pause(BETWEEN_REFRESHES[document.visibilityState]);
    }
  }
}

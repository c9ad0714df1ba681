import { shallowReactive } from "vue";
import { api, reasonOf } from "../api/client";
import type { Digest, Schemas } from "../api/types";
import { pause } from "../ui/pause";

const PAGE = 50;
const BETWEEN_REFRESHES = { visible: 3000, hidden: 10_000 };

type Page = Schemas["Conversations"] & { etag: string | null };

/** The conversations that match a search, kept fresh until it is closed. */
export class Listing {
  digests: Digest[] = [];
  more = false;
  loaded = false;
  problem = "";

  private pages: Page[] = [];
  private wanted = 1;
  private latest = 0;
  private closed = false;

  static open(search: string): Listing {
    const listing = shallowReactive(new Listing(search)) as Listing;
    void listing.follow();
    return listing;
  }

  private constructor(private readonly search: string) {}

  /** Never fails: `problem` says why the list is stale. Of two that overlap, the later counts. */
  async refresh(): Promise<void> {
    const mine = ++this.latest;
    try {
      const pages = await this.fetchPages();
      if (mine !== this.latest) return;
      // One that moved between two requests is on both pages.
      const byId = new Map(pages.flatMap((page) => page.conversations).map((it) => [it.conversation_id, it]));
      this.pages = pages;
      this.digests = [...byId.values()];
      this.more = pages.at(-1)?.more ?? false;
      this.loaded = true;
      this.problem = "";
    } catch (error) {
      if (mine === this.latest) this.problem = reasonOf(error);
    }
  }

  loadMore(): Promise<void> {
    this.wanted = this.pages.length + 1;
    return this.refresh();
  }

  close(): void {
    this.closed = true;
  }

  private async fetchPages(): Promise<Page[]> {
    const pages: Page[] = [];
    while (pages.length < this.wanted && (pages.at(-1)?.more ?? true)) {
      const known = this.pages[pages.length];
      const query = { q: this.search, offset: pages.length * PAGE, limit: PAGE };
      const { body, etag } = await api.conversations(query, known?.etag);
      pages.push(body ? { ...body, etag } : known!);
    }
    return pages;
  }

  private async follow(): Promise<void> {
    while (!this.closed) {
      await this.refresh();
      await pause(BETWEEN_REFRESHES[document.visibilityState]);
    }
  }
}

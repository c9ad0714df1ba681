/** What is in the message box. Its text outlives a reload; its files, only a switch of conversation. */

import { effectScope, shallowReactive, watch } from "vue";
import { api, newKey, reasonOf } from "../api/client";
import type { Conversation } from "../chat/conversation";
import { forgetDrafts } from "../ui/drafts";
import { forgetAll, recall, remember } from "../ui/stored";
import { encode } from "./files";

interface Tried {
  key: string;
  text: string;
  files: string[];
}

const boxes = new Map<string, Unsent>();
const placeOf = (user: string, id: string | null) => `unsent.${id ?? ""}.${user}`;
const markOf = (file: File) => [file.name, file.size, file.lastModified].join("/");

export class Unsent {
  text = "";
  files: File[] = [];
  sending = false;
  problem = "";
  /** The last try. It may have arrived though its answer did not, so the same message goes with the same key. */
  private tried: Tried | null = null;

  static of(user: string, id: string | null): Unsent {
    const place = placeOf(user, id);
    const known = boxes.get(place);
    if (known) return known;
    const box = shallowReactive(new Unsent(user, place)) as Unsent;
    // Detached: a send may end after the reader has gone to another conversation.
    effectScope(true).run(() => watch([() => box.text, () => box.tried], () => box.save()));
    boxes.set(place, box);
    return box;
  }

  private constructor(
    private readonly user: string,
    private place: string,
  ) {
    try {
      const { text, tried } = JSON.parse(recall(place) ?? "{}");
      if (typeof text === "string") [this.text, this.tried] = [text, tried];
    } catch {
      remember(place, null);
    }
  }

  get empty(): boolean {
    return !this.text.trim() && !this.files.length;
  }

  /** For when a new chat gets its id. */
  moveTo(id: string): void {
    boxes.delete(this.place);
    remember(this.place, null);
    this.place = placeOf(this.user, id);
    boxes.set(this.place, this);
    this.save();
  }

  /** Nothing leaves the box until the server has it. What is typed meanwhile stays. */
  async send(conversation: Conversation): Promise<void> {
    if (this.sending || this.empty) return;
    const { text, files } = this;
    const marks = files.map(markOf);
    const same = this.tried?.text === text && String(this.tried.files) === String(marks) ? this.tried : null;
    const tried = (this.tried = same ?? { key: newKey(), text, files: marks });
    this.sending = true;
    this.problem = "";
    try {
      const attachments = await Promise.all(files.map(encode));
      await conversation.deliver((id) => api.send(id, { text, attachments }, tried.key));
      this.arrived(tried);
    } catch (error) {
      this.problem = reasonOf(error);
    } finally {
      if (conversation.id) this.moveTo(conversation.id);
      this.sending = false;
    }
  }

  /** A try whose answer was lost counts as sent once the conversation shows it. */
  reconcile(conversation: Conversation): void {
    const { tried } = this;
    if (!tried || this.sending) return;
    const logged = conversation.events.some((event) => event.type === "message" && event.data.key === tried.key);
    if (logged || conversation.queued.some(({ key }) => key === tried.key)) this.arrived(tried);
  }

  private arrived({ text, files }: Tried): void {
    if (this.text.startsWith(text)) this.text = this.text.slice(text.length);
    this.files = this.files.filter((file) => !files.includes(markOf(file)));
    this.tried = null;
    this.problem = "";
  }

  private save(): void {
    remember(this.place, this.text ? JSON.stringify({ text: this.text, tried: this.tried }) : null);
  }
}

/** Of one conversation, or of all. */
export function forgetUnsent(id?: string): void {
  const prefix = id ? `unsent.${id}.` : "unsent.";
  for (const place of boxes.keys()) if (place.startsWith(prefix)) boxes.delete(place);
  forgetAll(prefix);
  forgetDrafts(id);
}

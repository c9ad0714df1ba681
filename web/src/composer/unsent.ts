/** What is in the message box. */

import { shallowReactive } from "vue";
import { api, ApiError, newKey, reasonOf, session } from "../api/client";
import type { Schemas } from "../api/types";
import type { Conversation } from "../chat/conversation";
import { dropFile, keepFile } from "../ui/draftFiles";
import { type Draft, useDraft } from "../ui/drafts";
import { recall, remember } from "../ui/stored";
import { type Attached, encodeKept } from "./files";

interface Tried {
  key: string;
  text: string;
  files: string[];
}

type Place = Pick<Schemas["NewMessage"], "run_id" | "visit">;

const STEERS = /^\s*\/workflows?\s+(pass|restart|resume)(\s|$)/i;
const placeOf = ({ snapshot }: Conversation): Place | null =>
  snapshot?.run_id ? { run_id: snapshot.run_id, visit: snapshot.stage?.visit } : null;

interface Box {
  text: string;
  files: Attached[];
  /** The command that the text is sent under. It is fixed when chosen, so a run that starts later is not stopped. */
  planning: "plan" | "replan" | null;
  /** The start form that is open, and the text that opened it. */
  form: { workflow: string; task: string; line: string } | null;
  /** The last try. It may have arrived though its answer did not, so the same message goes with the same key. */
  tried: Tried | null;
  /** Where the run was shown to be when the command in the box was begun. */
  begunAt: Place | null;
}

const draftOf = (id: string | null) =>
  useDraft<Box>("message", { text: "", files: [], planning: null, form: null, tried: null, begunAt: null }, id);

/** Moves a message that version 0.1.0 stored into the draft, once. */
function takeOver({ value: box }: Draft<Box>, id: string | null): void {
  const name = `unsent.${id ?? ""}.${session.value?.user}`;
  const stored = recall(name);
  if (stored === null || box.text) return;
  remember(name, null);
  Object.assign(box, JSON.parse(stored) as Pick<Box, "text" | "tried">);
}

/** A send may end after the reader has gone to another conversation and come back. */
const known = new WeakMap<Draft<Box>, Unsent>();

export class Unsent {
  sending = false;
  problem = "";

  static of(id: string | null): Unsent {
    const draft = draftOf(id);
    takeOver(draft, id);
    if (!known.has(draft)) known.set(draft, shallowReactive(new Unsent(draft, id)) as Unsent);
    return known.get(draft)!;
  }

  private constructor(
    private draft: Draft<Box>,
    private id: string | null,
  ) {}

  get box(): Box {
    return this.draft.value;
  }

  get empty(): boolean {
    return !this.box.text.trim() && !this.box.files.length;
  }

  attach(file: File): void {
    this.box.files.push({ id: keepFile(file), name: file.name, size: file.size });
  }

  detach(ids: string[]): void {
    this.box.files = this.box.files.filter(({ id }) => !ids.includes(id));
    ids.forEach(dropFile);
  }

  /** For when a new chat gets its id. */
  moveTo(id: string): void {
    if (id === this.id) return;
    const [from, to] = [this.draft, draftOf(id)];
    to.value = from.value;
    [this.draft, this.id] = [to, id];
    known.set(to, this);
    known.delete(from);
    from.drop();
  }

  /** Call it when the text or the run changes. */
  notePlace(conversation: Conversation): void {
    this.box.begunAt = /^\s*\//.test(this.box.text) ? (this.box.begunAt ?? placeOf(conversation)) : null;
  }

  /** Nothing leaves the box until the server has it. What is typed meanwhile stays. */
  async send(conversation: Conversation): Promise<void> {
    if (this.sending || this.empty) return;
    const { text, tried: last } = this.box;
    const files = this.box.files.map(({ id }) => id);
    const same = last?.text === text && String(last.files) === String(files);
    const place = STEERS.test(text) ? (this.box.begunAt ?? placeOf(conversation)) : null;
    const tried = (this.box.tried = same ? last : { key: newKey(), text, files });
    this.sending = true;
    this.problem = "";
    try {
      await this.deliver(conversation, (id, attachments) => api.send(id, { text, attachments, ...place }, tried.key));
      this.arrived(tried);
    } catch (error) {
      if (place && error instanceof ApiError && error.status === 409) {
        // The user is told where the run is now, and may send the command for that. The page may not have heard yet.
        const now = placeOf(conversation);
        this.box.begunAt = JSON.stringify(now) === JSON.stringify(place) ? null : now;
        this.box.tried = null;
      }
      this.problem = reasonOf(error);
    } finally {
      this.sending = false;
    }
  }

  /** Gives `send` the attached files, and takes them out of the box once it has succeeded. */
  async deliver(
    conversation: Conversation,
    send: (id: string, attachments: Schemas["Upload"][]) => Promise<unknown>,
  ): Promise<void> {
    const files = [...this.box.files];
    const attachments = await Promise.all(files.map(encodeKept));
    try {
      await conversation.deliver((id) => send(id, attachments));
      this.detach(files.map(({ id }) => id));
    } finally {
      if (conversation.id) this.moveTo(conversation.id);
    }
  }

  /** A try whose answer was lost counts as sent once the conversation shows it. */
  reconcile(conversation: Conversation): void {
    const { tried } = this.box;
    if (!tried || this.sending) return;
    const logged = conversation.events.some((event) => event.type === "message" && event.data.key === tried.key);
    if (logged || conversation.queued.some(({ key }) => key === tried.key)) this.arrived(tried);
  }

  /** Emptying the box gives up a try that failed. */
  giveUp(): void {
    this.problem = "";
    if (!this.sending) this.box.tried = null;
  }

  private arrived({ text, files }: Tried): void {
    if (this.box.text.startsWith(text)) this.box.text = this.box.text.slice(text.length);
    this.detach(files);
    this.box.tried = null;
    this.problem = "";
  }
}

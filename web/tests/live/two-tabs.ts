/**
 * Two tabs and the disk change one workflow at random. The tabs are the client's own `Editing`, and the server is real:
 * tests/http/test_two_tabs.py starts it, and then this.
 *
 * Each edit writes a mark of its own. In the end every mark must be in the draft, the published files, a version or
 * replaced work, unless somebody typed over it while they saw it. In every third seed the three keep to their own lines.
 * Then nothing may conflict, and every mark must be in the draft.
 */

import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ApiError, session } from "../../src/api/client";
import type { Session } from "../../src/api/types";
import { documents } from "../../src/editor/documents";
import { Editing } from "../../src/editor/editing";
import { compare, restore, type Side, versionsOf } from "../../src/editor/versions/calls";

const [url, token, library, first, last] = process.argv.slice(2) as [string, string, string, string, string];
const STEPS = 50;
const SCRIPT = "scripts/run.sh";
const marksIn = (text: string): string[] => text.match(/mark\d+x/g) ?? [];

/** What happens to the next save on its way. */
let mishap: { before?: () => void; lose?: "request" | "answer" } | null = null;
const { fetch: realFetch, setTimeout: realTimeout } = globalThis;
// The seed decides when a tab saves, so the client's own timers never run out.
globalThis.setTimeout = ((run: () => void, delay = 0) => realTimeout(run, delay < 100 ? delay : 1e9)) as never;
globalThis.fetch = async (path, options) => {
  const { before, lose } = (String(path).endsWith("/edits") && mishap) || {};
  if (before || lose) mishap = null;
  if (lose === "request") throw new TypeError();
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${token}` };
  const answer = await realFetch(url + path, { ...options, headers });
  if (answer.status >= 500) failures.push(await answer.clone().text());
  before?.();
  if (lose) throw new TypeError();
  return answer;
};
const failures: string[] = [];
const counts: Record<string, number> = {};
const count = (what: string) => (counts[what] = (counts[what] ?? 0) + 1);

class World {
  readonly name: string;
  readonly calm: boolean;
  readonly log: string[] = [];
  private readonly tabs: Editing[] = [];
  /** By tab: what its open dialog's button does. */
  private readonly dialogs = new Map<number, () => Promise<void>>();
  /** The marks that must not be lost, with who wrote each. The disk is 2. */
  private readonly owed = new Map<string, number>();
  private made = 0;

  constructor(private state: number) {
    this.name = `seed-${state}`;
    this.calm = state % 3 === 0;
  }

  async play(): Promise<void> {
    const stages = [0, 1, 2].map((it) => `  - id: s${it}\n    goal: Start.\n`).join("");
    const ending = this.pick(["\n", "\r\n"]);
    this.write(
      "WORKFLOW.md",
      `---\nname: ${this.name}\ndescription: d\nentry: s0\nstages:\n${stages}---\n`.replaceAll("\n", ending),
    );
    this.write(SCRIPT, [0, 1, 2].map((it) => `# part ${it}\necho start\n\n`).join(""));
    for (const tab of [0, 1]) await this.open(tab);
    for (let step = 0; step < STEPS; step++) {
      const who = this.pick([0, 0, 1, 1, 2]);
      if (who === 2) this.editDisk();
      else await this.act(who);
    }
    for (const tab of [0, 1, 0]) await this.settle(tab);
    await this.check();
  }

  private pick<Item>(items: Item[]): Item {
    this.state = (Math.imul(this.state, 1664525) + 1013904223) >>> 0;
    return items[
      Math.floor(((Math.imul(this.state ^ (this.state >>> 15), 2246822507) >>> 0) / 2 ** 32) * items.length)
    ]!;
  }

  private write(path: string, text: string): void {
    mkdirSync(dirname(join(library, this.name, path)), { recursive: true });
    writeFileSync(join(library, this.name, path), text);
  }

  private read = (path: string) => readFileSync(join(library, this.name, path), "utf8");

  private mark(who: number, typedOver = ""): string {
    for (const seen of marksIn(typedOver)) this.owed.delete(seen);
    const mark = `mark${++this.made}x`;
    this.owed.set(mark, who);
    this.log.push(`  ${who} writes ${mark} over ${typedOver}`);
    return mark;
  }

  private part = (who: number) => (this.calm ? who : this.pick([0, 1, 2]));

  private editScript(who: number, text: string): string {
    const line = new RegExp(`(?<=# part ${this.part(who)}\n).*`);
    const above = this.pick([true, false]);
    return text.replace(line, (old) => (above ? `echo ${this.mark(who)}\n${old}` : `echo ${this.mark(who, old)}`));
  }

  private editSource(who: number, text: string): string {
    const goal = new RegExp(`(?<=id: s${this.part(who)}\\s+goal: ).*`);
    return text.replace(goal, (old) => this.mark(who, old));
  }

  private editDisk(): void {
    const path = this.pick(["WORKFLOW.md", SCRIPT, `docs/disk${this.made}.md`]);
    if (path === SCRIPT) this.write(path, this.editScript(2, this.read(path)));
    else this.write(path, path === "WORKFLOW.md" ? this.editSource(2, this.read(path)) : this.mark(2));
  }

  private async open(tab: number): Promise<void> {
    this.tabs[tab]?.close();
    const document = await documents.read(this.name);
    // The browser's storage keeps tabs apart. Here their users' names do.
    session.value = { user: `tab ${tab}` } as Session;
    const editing = (this.tabs[tab] = Editing.open(document));
    editing.files.open(SCRIPT);
    await editing.save();
  }

  private edit(tab: number): void {
    const editing = this.tabs[tab]!;
    const { text } = editing.files.get(SCRIPT) ?? {};
    this.pick([
      () => text && editing.editFile(SCRIPT, { text: this.editScript(tab, text) }),
      () => editing.sourceIsBehind || editing.setSource(this.editSource(tab, editing.source)),
      () => {
        const id = `s${this.part(tab)}`;
        editing.edit((data) => ({
          ...data,
          stages: data.stages!.map((it) => (it.id === id ? { ...it, goal: this.mark(tab, String(it.goal)) } : it)),
        }));
      },
      () => {
        const id = `new${this.calm ? this.made : this.pick([1, 2, 3])}`;
        editing.edit((data) =>
          data.stages!.some((it) => it.id === id)
            ? data
            : { ...data, stages: [...data.stages!, { id, goal: this.mark(tab) }] },
        );
      },
    ])();
  }

  private async act(tab: number): Promise<void> {
    const editing = this.tabs[tab]!;
    const confirm = this.dialogs.get(tab);
    if (confirm) {
      this.dialogs.delete(tab);
      return confirm().catch((error) => {
        if (!(error instanceof ApiError && error.status === 409)) throw error;
        count("refused");
      });
    }
    const saveWith = (what: typeof mishap) => ((mishap = what), editing.save().finally(() => (mishap = null)));
    const acts: Record<string, () => unknown> = {
      edit: () => this.edit(tab),
      save: () => editing.save(),
      typeWhileSaving: () => saveWith({ before: () => this.edit(tab) }),
      loseRequest: () => saveWith({ lose: "request" }),
      loseAnswer: () => saveWith({ lose: "answer" }),
      reload: () => this.open(tab),
      undo: () => this.undo(tab),
      publish: () => this.ask(tab, "publish"),
      settle: () => this.settle(tab),
    };
    const rough = ["restore", "discard", "remove"] as const;
    if (!this.calm) for (const verb of rough) acts[verb] = () => this.ask(tab, verb);
    const name = this.pick([...Object.keys(acts), ...Array<string>(7).fill("edit"), "save"]);
    this.log.push(`${tab} ${name}`);
    await acts[name]!();
    await editing.catchUp();
  }

  private undo(tab: number): void {
    const editing = this.tabs[tab]!;
    const before = marksIn(JSON.stringify(editing.data));
    editing.undo();
    for (const mark of before.filter((it) => !JSON.stringify(editing.data).includes(it))) {
      assert.equal(this.owed.get(mark) ?? tab, tab, `Undo took away ${mark}, which is another's`);
      this.owed.delete(mark);
    }
  }

  /** Opens a dialog, as ReplaceDialog does. Others may act before this tab presses its button. */
  private async ask(tab: number, verb: "publish" | "restore" | "discard" | "remove"): Promise<void> {
    const { name } = this;
    const editing = this.tabs[tab]!;
    if (!(await editing.save()) || (verb === "publish" && editing.conflicted)) return;
    const { hash, source } = editing.saved;
    const script = editing.files.get(SCRIPT)?.text;
    const side = this.pick(await this.stored());
    const path = this.pick(editing.paths.filter((it) => it !== SCRIPT));
    if ((verb === "restore" && !side) || (verb === "remove" && !path)) return;
    const request = {
      publish: () => documents.publish(name, { hash }),
      restore: () => restore(name, side, hash),
      discard: () => documents.discard(name, hash),
      remove: () => documents.removeFile(name, path, hash),
    }[verb];
    this.dialogs.set(tab, async () => {
      this.log.push(`${tab} confirms ${verb}`);
      await editing.change(request);
      count(verb);
      if (verb === "publish") assert.deepEqual([this.read("WORKFLOW.md"), this.read(SCRIPT)], [source, script]);
    });
    if (this.pick([true, false, false])) this.editDisk();
    if (this.pick([true, false])) await this.act(tab);
  }

  private async settle(tab: number): Promise<void> {
    const editing = this.tabs[tab]!;
    await editing.save();
    while (editing.conflicted) {
      const overlap = await editing.overlap();
      assert.ok(!this.calm, `Edits of different lines conflict: ${JSON.stringify(overlap.files)}`);
      const winner = this.pick(["mine", "theirs"] as const);
      this.log.push(`${tab} chooses ${winner}`);
      await editing.resolve(overlap, winner);
      count("conflict");
    }
    assert.ok(!editing.dirty, editing.trouble);
  }

  private async stored(): Promise<Side[]> {
    const { versions, replaced } = await versionsOf(this.name);
    return [...versions.map((it) => it.number), ...replaced.map((it) => it.hash)];
  }

  private async check(): Promise<void> {
    const folder = join(library, this.name);
    const paths = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((it) => it.includes("."));
    const published = new Map(paths.map((path) => [path, this.read(path)]));
    const found = new Set<string>();
    for (const side of this.calm ? ["draft"] : ["draft", "published", ...(await this.stored())]) {
      const files = new Map(published);
      for (const { path, after } of await compare(this.name, "published", side)) files.set(path, after ?? "");
      for (const mark of marksIn([...files.values()].join())) found.add(mark);
    }
    assert.deepEqual(
      [...this.owed.keys()].filter((mark) => !found.has(mark)),
      [],
      "These edits are lost",
    );
    assert.deepEqual(failures, []);
    const [one, other] = this.tabs.map((it) => [it.source, it.files.get(SCRIPT), it.paths, it.broken]);
    assert.deepEqual(one, other, "The tabs show different things");
    counts.edits = (counts.edits ?? 0) + this.made;
  }
}

for (let seed = Number(first); seed <= Number(last); seed++) {
  const world = new World(seed);
  await world.play().catch((error) => {
    console.error(world.name, world.log.join("\n"), error);
    process.exit(1);
  });
  // Every request reads the whole library.
  rmSync(join(library, world.name), { recursive: true });
}
console.log(JSON.stringify(counts));
process.exit(0);

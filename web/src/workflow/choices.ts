import type { ListedWorkflow } from "../api/types";

/** `text` is what the choice stands for in the composer. `about` is the server's own description of a command. */
export interface Choice {
  text: string;
  about?: string;
  needsMore?: boolean;
  workflow?: ListedWorkflow;
}

/** From the server's usage lines, such as "/workflow save NAME". */
export function commandsOf(usages: Record<string, string>): Choice[] {
  const commands = Object.entries(usages).map(([usage, about]) => ({
    text: usage.replace(/ \[?[A-Z].*/, ""),
    about,
    needsMore: usage === "/workflow" || / [A-Z]/.test(usage),
  }));
  return commands.filter(({ text }, index) => commands.findIndex((other) => other.text === text) === index);
}

/** What follows `/workflow`, if the text is that command. */
export function workflowLine(text: string): { name: string; task: string; nameEnded: boolean } | null {
  const found = /^\/workflows?(?:\s+(\S*)(\s[^]*)?)?$/i.exec(text);
  return found && { name: found[1] ?? "", task: found[2]?.trim() ?? "", nameEnded: found[2] !== undefined };
}

/** A task as it was typed, apart from a `--tests COMMAND` before it. */
export function testsAndTask(text: string): { tests: string; task: string } {
  const found = /^--tests(?:=|\s+)(?:"((?:\\.|[^"\\])*)"|'([^']*)'|([^\s"']+))(?:\s+|$)/.exec(text);
  if (!found) return { tests: "", task: text };
  return { tests: found[1]?.replace(/\\(["\\])/g, "$1") ?? found[2] ?? found[3]!, task: text.slice(found[0].length) };
}

/** Null where there is nothing left to choose, so the menu stays shut. */
export function choicesFor(text: string, commands: Choice[], library: ListedWorkflow[]): Choice[] | null {
  const line = workflowLine(text);
  if (!line) {
    const matching = text.startsWith("/") ? commands.filter((it) => it.text.startsWith(text.toLowerCase())) : [];
    return matching.length ? matching : null;
  }
  const typed = `/workflow ${line.name}`;
  const workflows = library.map((workflow) => ({ text: `/workflow ${workflow.name}`, workflow }));
  if (line.nameEnded && [...commands, ...workflows].some((it) => it.text === typed)) return null;

  const words = `${line.name} ${line.task}`.toLowerCase().split(/\s+/);
  const holdsAll = (haystack: string) => words.every((word) => haystack.toLowerCase().includes(word));
  const ranked: Choice[] = [
    ...workflows.filter(({ workflow }) => holdsAll(workflow.name)),
    ...commands.filter((it) => !line.nameEnded && it.text.startsWith(typed)),
    ...workflows.filter(({ workflow }) => holdsAll(`${workflow.name} ${workflow.description}`)),
  ];
  return [...new Set([...ranked.filter((it) => it.text === typed), ...ranked])];
}

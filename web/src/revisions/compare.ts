/** What each stage came to in two revisions, side by side. */

import type { PathVisit } from "../live/path";
import { grouped } from "../ui/grouped";
import type { Outcome } from "./api";

export interface Compared {
  key: string;
  name: string;
  isReport: boolean;
  change: "reused" | "same" | "changed" | "added" | "removed";
  /** Null where that revision did not reach the stage. */
  before: string | null;
  after: string | null;
}

const stagesOf = ({ path }: Outcome) => grouped(path.visits, ({ workflow, stage }) => `${workflow ?? ""}/${stage}`);

function textOf(visits: PathVisit[], { reports }: Outcome): string {
  const report = reports.find((it) => visits.some(({ id }) => id === it.visit));
  if (report) return `# ${report.title}\n\n${report.text.trimEnd()}\n`;
  const parts = visits.flatMap(({ summary, error, output }) => [
    summary ?? error,
    Object.keys(output).length ? JSON.stringify(output, null, 2) : null,
  ]);
  return parts.flatMap((part) => (part ? [`${part}\n`] : [])).join("");
}

/** In the order of the second, then what only the first has. */
export function compare(first: Outcome, second: Outcome): Compared[] {
  const [earlier, later] = [stagesOf(first), stagesOf(second)];
  return [...new Set([...later.keys(), ...earlier.keys()])].map((key) => {
    const [old, fresh] = [earlier.get(key), later.get(key)];
    const { name, kind } = (fresh ?? old)![0]!;
    const [before, after] = [old ? textOf(old, first) : null, fresh ? textOf(fresh, second) : null];
    const alike = fresh?.every((visit) => visit.reused) ? "reused" : "same";
    const change = !old ? "added" : !fresh ? "removed" : before === after ? alike : "changed";
    return { key, name, isReport: kind === "report", change, before, after };
  });
}

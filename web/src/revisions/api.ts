import { ask } from "../api/client";
import type { Schemas } from "../api/types";
import { atRun, type Report, reportsOf } from "../reports/api";

export type Step = Schemas["RevisedVisit"];
export type Redo = Schemas["Revised"];
export type Revision = Schemas["ListedRun"];

export interface Outcome {
  path: Schemas["RunPath"];
  reports: Report[];
}

export const giveFeedback = (run: string, body: Schemas["NewFeedback"]) =>
  ask<Redo>("POST", `${atRun(run)}/feedback`, { body });

/** `run` and the revisions that led to it, the first one first. */
export async function revisionsOf(conversation: string, run: string): Promise<Revision[]> {
  const line: Revision[] = [];
  let wanted: string | null = run;
  for (let offset = 0, more = true; more && wanted;) {
    const page = await ask<Schemas["Runs"]>("GET", "/runs", { query: { conversation_id: conversation, offset } });
    for (const listed of page.runs) {
      if (listed.run_id !== wanted) continue;
      line.unshift(listed);
      wanted = listed.parent;
    }
    offset += page.runs.length;
    more = page.more;
  }
  return line;
}

export async function outcomeOf(run: string): Promise<Outcome> {
  const taken = ask<Schemas["TakenPath"]>("GET", `${atRun(run)}/path`, { query: { workflow: "false" } });
  const [{ path }, reports] = await Promise.all([taken, reportsOf(run)]);
  return { path, reports };
}

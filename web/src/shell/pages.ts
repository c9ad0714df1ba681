/** The pages beside the chat. Each is fetched when it is first opened. */

import type { Component } from "vue";
import { lazy } from "../ui/lazy";
import { addressedCandidate, addressedRun, addressedWorkflow, AGENTS, LIBRARY, pathOf, RUNS } from "./address";
import { t } from "./messages";

export interface Page {
  view: Component;
  props?: Record<string, string>;
  title: string;
  /** The link in the side bar that it belongs under. */
  section?: string;
  /** It takes the side bar's room, and the side bar becomes a drawer. */
  wide?: boolean;
}

const LibraryPage = lazy(() => import("../library/LibraryPage.vue"));
const AgentsPage = lazy(() => import("../agents/AgentsPage.vue"));
const RunsPage = lazy(() => import("../insight/RunsPage.vue"));
const TimelinePage = lazy(() => import("../insight/TimelinePage.vue"));
const MetricsPage = lazy(() => import("../metrics/MetricsPage.vue"));
const EditorPage = lazy(() => import("../editor/EditorPage.vue"));
const CandidatePage = lazy(() => import("../plans/CandidatePage.vue"));

export function pageAt(address: string): Page | null {
  if (address === LIBRARY) return { view: LibraryPage, title: t.library, section: LIBRARY };
  if (address === AGENTS) return { view: AgentsPage, title: t.agents, section: AGENTS };
  if (pathOf(address) === RUNS) return { view: RunsPage, title: t.runs, section: RUNS };
  if (pathOf(address) === "#/metrics") return { view: MetricsPage, title: t.runs, section: RUNS };
  const run = addressedRun(pathOf(address));
  if (run) return { view: TimelinePage, props: { run }, title: t.runs, section: RUNS };
  const candidate = addressedCandidate(address);
  if (candidate) return { view: CandidatePage, props: { ...candidate }, title: t.editPlan, wide: true };
  const name = addressedWorkflow(address);
  return name ? { view: EditorPage, props: { name }, title: name, section: LIBRARY, wide: true } : null;
}

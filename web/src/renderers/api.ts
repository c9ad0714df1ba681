import { ask } from "../api/client";
import type { Schemas } from "../api/types";

export type Renderer = Schemas["Renderer"];

const at = (run: string) => `/runs/${encodeURIComponent(run)}`;
const rendered = new Map<string, Promise<Schemas["RenderedStages"]>>();

/** Asks once for each run. */
export async function mayHaveRenderer(run: string, stage: string): Promise<boolean> {
  if (!rendered.has(run)) rendered.set(run, ask("GET", `${at(run)}/renderers`));
  try {
    return (await rendered.get(run)!).stages.includes(stage);
  } catch (error) {
    rendered.delete(run);
    throw error;
  }
}

export async function pinnedRenderer(run: string, query: { stage: string; workflow?: string; visit?: string }) {
  if (!(await mayHaveRenderer(run, query.stage))) return null;
  return (await ask<Schemas["StageRenderer"]>("GET", `${at(run)}/renderer`, { query })).renderer;
}

/** Null if the file is not text. */
export async function draftSource(workflow: string, renderer: string): Promise<string | null> {
  const query = { path: `renderers/${renderer}.vue` };
  return (await ask<{ text: string | null }>("GET", `/workflows/${encodeURIComponent(workflow)}/file`, { query })).text;
}

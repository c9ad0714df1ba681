/** A workflow as its file has it. It may be invalid, so a value may be missing or of another type than it should be. */

import type { Schemas } from "../api/types";

export interface StageData {
  id?: string;
  kind?: string;
  name?: string;
  [key: string]: unknown;
}

export interface WorkflowData {
  name?: string;
  entry?: string;
  stages?: StageData[];
  body?: string;
  [key: string]: unknown;
}

export type Path = (string | number)[];

export type Problem = Schemas["Problem"];

/** Gives the workflow after an edit, and leaves its argument as it was. */
export type Change = (data: WorkflowData) => WorkflowData;

export interface Point {
  x: number;
  y: number;
}

/** The path that a run has taken. */
export interface Lit {
  stages: Record<
    string,
    {
      status: Schemas["PathStage"]["status"] | "reused";
      visits: number;
    }
  >;
  routes: [from: string, to: string][];
}

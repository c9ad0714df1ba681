import { ask, exchange } from "../api/client";
import type { Schemas } from "../api/types";

export type ListedRun = Schemas["ListedRun"];
export type Span = Schemas["Span"];
export type Timeline = Schemas["Timeline"];

const at = (run: string) => `/runs/${encodeURIComponent(run)}`;

export const insight = {
  runs: (query: Record<string, string | number | null>) => ask<Schemas["Runs"]>("GET", "/runs", { query }),
  timeline: (run: string, etag: string | null) => exchange<Timeline>("GET", `${at(run)}/trace`, { etag }),
  receiptUrl: (run: string) => `/api${at(run)}/receipt`,
};

export const linkToRun = (run: string): string => `#/runs/${run}`;

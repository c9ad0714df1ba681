import { ask, exchange } from "../api/client";
import type { Schemas } from "../api/types";
import { withFilter } from "./filter";

export type ListedRun = Schemas["ListedRun"];
export type Span = Schemas["Span"];
export type Timeline = Schemas["Timeline"];

const at = (run: string) => `/runs/${encodeURIComponent(run)}`;

export const insight = {
  runs: (query: Record<string, string | number | null>) => ask<Schemas["Runs"]>("GET", "/runs", { query }),
  figures: (runs: string[]) => ask<Schemas["ListFigures"]>("GET", "/metrics/runs", { query: { ids: runs.join() } }),
  timeline: (run: string, etag: string | null) => exchange<Timeline>("GET", `${at(run)}/trace`, { etag }),
  receiptUrl: (run: string) => `/api${at(run)}/receipt`,
  signedReceipt: (run: string) => ask("GET", `${at(run)}/receipt/signed`),
};

export const linkToRun = (run: string): string => withFilter(`#/runs/${run}`);

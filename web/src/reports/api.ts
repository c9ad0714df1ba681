import { ask } from "../api/client";
import type { Schemas } from "../api/types";

export type Item = Schemas["EvidenceItem"];
export type Report = Schemas["RunReport"];
export type Ledger = Pick<Report, "items" | "assumptions" | "gaps" | "cut">;

export const atRun = (run: string): string => `/runs/${encodeURIComponent(run)}`;

export const reportsOf = async (run: string): Promise<Report[]> =>
  (await ask<Schemas["RunReports"]>("GET", `${atRun(run)}/reports`)).reports;

export const artifactsOf = async (run: string): Promise<Schemas["Artifact"][]> =>
  (await ask<Schemas["Artifacts"]>("GET", `${atRun(run)}/artifacts`)).artifacts;

export const artifactUrl = (run: string, name: string): string =>
  `/api${atRun(run)}/artifacts/${encodeURIComponent(name)}`;

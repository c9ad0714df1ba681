import { ask } from "../api/client";
import type { Schemas } from "../api/types";
import { atRun } from "../reports/api";

export type Changes = Schemas["Changes"];
export type FileDiff = Schemas["FileDiff"];
export type Preview = Schemas["UndoPreview"];

/** Where changes are read: the path of a conversation, a run, an event or a request, and perhaps a stage. */
export interface Source {
  at: string;
  stage?: string;
}

const atConversation = (id: string) => `/conversations/${encodeURIComponent(id)}`;

export const pathOf = (conversation: string, run: string | null): string =>
  run ? atRun(run) : atConversation(conversation);

export const ofEvent = (conversation: string, seq: number): Source => ({
  at: `${atConversation(conversation)}/events/${seq}`,
});

export const ofRequest = (id: string): Source => ({ at: `/requests/${encodeURIComponent(id)}` });

export const changesOf = ({ at, stage }: Source, only: { file?: string; patches?: "false" } = {}) =>
  ask<Changes>("GET", `${at}/changes`, { query: { stage, ...only } });

export const patchUrl = ({ at, stage }: Source): string =>
  `/api${at}/patch${stage ? `?${new URLSearchParams({ stage })}` : ""}`;

export const undo = (at: string, redo: boolean, body: Schemas["Undoing"]) =>
  ask<Preview>("POST", `${at}/${redo ? "redo" : "undo"}`, { body });

export const restartPreview = (run: string) => ask<Preview>("GET", `${atRun(run)}/restart-preview`);

export const isEmpty = ({ files, run_files, uncovered, notes }: Changes): boolean =>
  !(files.length || run_files.length || uncovered.length || notes.length);

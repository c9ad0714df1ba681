/** Which controls to offer. The server decides who may answer. */

import { session } from "../api/client";
import type { Request } from "../api/types";

const same = (one: string, other?: string | null) => one.toLowerCase() === other?.toLowerCase();

export const isMe = (name: string | null): boolean => same(session.value?.user ?? "", name);

/** The named approvers whose approval would still count. */
export const awaited = ({ approvers, approved_by, barred }: Request): string[] =>
  (approvers ?? []).filter((name) => !same(name, barred) && !approved_by.some((other) => same(name, other)));

export function mayApprove({ approvers, approved_by, barred }: Request): boolean {
  if (approved_by.some(isMe)) return false;
  return !approvers || (!isMe(barred) && (!approvers.length || approvers.some(isMe)));
}

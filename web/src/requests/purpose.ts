import type { Request } from "../api/types";

export type Purpose = Request["kind"] | "signOff" | "waiver";

/** An agent's report is signed off, and is prose. What any other stage wants approved is shown as it would run. */
export const purposeOf = ({ kind, topic }: Request, asker?: string): Purpose =>
  topic === "waiver" ? topic : kind === "approval" && (asker === "chat" || asker === "agent") ? "signOff" : kind;

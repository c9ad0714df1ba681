import type { Request } from "../api/types";

export type Purpose = Request["kind"] | "signOff";

/** An agent's report is signed off, and is prose. What any other stage wants approved is shown as it would run. */
export const purposeOf = ({ kind }: Request, asker?: string): Purpose =>
  kind === "approval" && (asker === "chat" || asker === "agent") ? "signOff" : kind;

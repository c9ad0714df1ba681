import { ask } from "../api/client";
import type { Schemas } from "../api/types";

export const stateOf = (id: string) => ask<Schemas["RequestState"]>("GET", `/requests/${encodeURIComponent(id)}`);

export const pastDecisions = (offset: number, limit: number) =>
  ask<Schemas["PastDecisions"]>("GET", "/decisions", { query: { offset, limit } });

/** All of this folder that the chat page carries. */

import { lazy } from "../ui/lazy";

export const EvidenceVisit = lazy(() => import("./EvidenceVisit.vue"));
export const ReportVisit = lazy(() => import("./ReportVisit.vue"));

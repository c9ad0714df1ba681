/** All of this folder that the chat page carries. */

import { defineAsyncComponent } from "vue";
import { lazy } from "../ui/lazy";

export const PastEffects = lazy(() => import("./PastEffects.vue"));
export const RevisionStart = lazy(() => import("./RevisionStart.vue"));
/** With no notice while it loads, since every worker's card would show one. */
export const WorkerActions = defineAsyncComponent(() => import("./WorkerActions.vue"));

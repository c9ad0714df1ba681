/** All of this folder that the chat page carries. */

import { defineAsyncComponent } from "vue";

export const FinishedOutput = defineAsyncComponent(() => import("./FinishedOutput.vue"));

/** The components of this folder are fetched when they are first shown. */

import { lazyLine } from "../ui/lazy";

export const DependentTests = lazyLine(() => import("./DependentTests.vue"));
export const TestResult = lazyLine(() => import("./TestResult.vue"));
export const TestsEvent = lazyLine(() => import("./TestsEvent.vue"));

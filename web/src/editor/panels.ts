/** Each of these is fetched when it is first shown. */

import { lazy } from "../ui/lazy";

export const SourceView = lazy(() => import("./source/SourceView.vue"));
export const InspectorPanel = lazy(() => import("./inspector/InspectorPanel.vue"));
export const TrialPanel = lazy(() => import("./trial/TrialPanel.vue"));
export const FolderPanel = lazy(() => import("./folder/FolderPanel.vue"));
export const VersionsPanel = lazy(() => import("./versions/VersionsPanel.vue"));

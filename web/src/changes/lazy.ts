/** The components of this folder are fetched when they are first shown. */

import { lazy, lazyDialog } from "../ui/lazy";

export const ChangesPanel = lazy(() => import("./ChangesPanel.vue"));
export const EventChanges = lazy(() => import("./EventChanges.vue"));
export const FilesUndone = lazy(() => import("./FilesUndone.vue"));
export const PreviewFiles = lazy(() => import("./PreviewFiles.vue"));
export const RequestChanges = lazy(() => import("./RequestChanges.vue"));
export const RestartFiles = lazy(() => import("./RestartFiles.vue"));
export const RunOutcome = lazy(() => import("./RunOutcome.vue"));
export const UndoDialog = lazyDialog(() => import("./UndoDialog.vue"));

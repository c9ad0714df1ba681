/** The components of this folder are fetched when they are first shown. */

import { lazy, lazyDialog, lazyLine } from "../ui/lazy";

export const ChangesPanel = lazy(() => import("./ChangesPanel.vue"));
export const EventChanges = lazyLine(() => import("./EventChanges.vue"));
export const FilesUndone = lazyLine(() => import("./FilesUndone.vue"));
export const PreviewFiles = lazyLine(() => import("./PreviewFiles.vue"));
export const RequestChanges = lazyLine(() => import("./RequestChanges.vue"));
export const RestartFiles = lazyLine(() => import("./RestartFiles.vue"));
export const RunOutcome = lazyLine(() => import("./RunOutcome.vue"));
export const UndoDialog = lazyDialog(() => import("./UndoDialog.vue"));

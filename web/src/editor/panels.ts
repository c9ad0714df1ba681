/** Each of these is fetched when it is first shown. */

import type { Component } from "vue";
import { lazy } from "../ui/lazy";

const FILES = import.meta.glob<{ default: Component }>(["./*/*Panel.vue", "./source/SourceView.vue"]);
const view = (file: string) => lazy(async () => FILES[`./${file}.vue`]!());

export const SourceView = view("source/SourceView");
export const InspectorPanel = view("inspector/InspectorPanel");
export const TrialPanel = view("trial/TrialPanel");
export const FolderPanel = view("folder/FolderPanel");
export const VersionsPanel = view("versions/VersionsPanel");

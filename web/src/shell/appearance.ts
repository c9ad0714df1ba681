import { ref, watch, watchEffect } from "vue";
import { language } from "../i18n";
import { recall, remember } from "../ui/stored";

export const THEMES = ["system", "light", "dark"] as const;
export const theme = ref(THEMES.find((name) => name === recall("theme")) ?? "system");

/** Only a choice is remembered: until one is made, the browser's language and colours apply. */
export function applyAppearance(): void {
  watchEffect(() => {
    document.documentElement.dataset.theme = theme.value;
    document.documentElement.lang = language.value === "zh" ? "zh-Hans" : "en";
  });
  watch(theme, (name) => remember("theme", name));
  watch(language, (name) => remember("language", name));
}

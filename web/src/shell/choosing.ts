import type { InjectionKey } from "vue";

/** Shows the model setup in place of the page. Gives whether a model was chosen. */
export const CHOOSE_MODEL: InjectionKey<() => Promise<boolean>> = Symbol();

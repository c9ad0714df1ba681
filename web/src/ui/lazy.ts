import { type Component, defineAsyncComponent, h } from "vue";
import LoadingPart from "./LoadingPart.vue";

const Loading = () => h(LoadingPart);
const Failed = Object.assign(() => h(LoadingPart, { failed: true }), { inheritAttrs: false });

/** A component whose code is fetched when it is first shown. If that fails, a notice stands in its place. */
export function lazy<View extends Component>(load: () => Promise<{ default: View }>): View {
  return defineAsyncComponent({ loader: () => load().catch(() => Failed), loadingComponent: Loading }) as View;
}

import { type Component, defineAsyncComponent, h } from "vue";
import FetchState from "./FetchState.vue";
import LoadFailure from "./LoadFailure.vue";
import LoadingPart from "./LoadingPart.vue";

type Load<View> = () => Promise<{ default: View }>;

const failure = (dialog: boolean) =>
  Object.assign(({ onClose }: { onClose?: () => void }) => h(LoadFailure, { dialog, onClose }), {
    inheritAttrs: false,
  });

/** A component whose code is fetched when it is first shown. If that fails, a notice stands in its place. */
export function lazy<View extends Component>(load: Load<View>): View {
  return defineAsyncComponent<Component>({
    loader: () => load().catch(() => failure(false)),
    loadingComponent: () => h(LoadingPart),
  }) as View;
}

/** For a part that begins by fetching its data. The same line stands for both waits, so the page moves only once. */
export function lazyLine<View extends Component>(load: Load<View>): View {
  return defineAsyncComponent<Component>({
    loader: () => load().catch(() => failure(false)),
    loadingComponent: Object.assign(() => h(FetchState), { inheritAttrs: false }),
    delay: 0,
  }) as View;
}

/** The notice is a dialog too, and emits `close` as the real one would. */
export function lazyDialog<View extends Component>(load: Load<View>): View {
  return defineAsyncComponent<Component>(() => load().catch(() => failure(true))) as View;
}

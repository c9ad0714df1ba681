/** What part of the canvas is in sight, and what is where in the window. */

import type { VueFlowStore } from "@vue-flow/core";
import { computed, type Ref, watch } from "vue";
import { HEIGHT, WIDTH } from "./layout";
import type { Point } from "./types";

export const LEAST_ZOOM = 0.05;
const LEGIBLE_ZOOM = 0.45;
const FAR_ZOOM = 0.4;
const STILL = { preventScroll: true };
/** Room for the bars of buttons above and below, and for the routes that go round the side. */
const MARGIN = { x: 24, y: 56, lane: 110 };

export function useViewing(
  flow: VueFlowStore,
  places: Ref<Map<string, Point>>,
  root: Readonly<Ref<HTMLElement | null>>,
) {
  let frame = 0;
  /** The last fit, which is made again when the room changes, unless the view has moved since. */
  let fitted: { view: Point & { zoom: number }; again(): void } | null = null;

  /** If all of it doesn't fit at `leastZoom`, it shows the top, around `anchor`. */
  function fit(leastZoom = LEAST_ZOOM, anchor?: Point) {
    const { width, height } = flow.dimensions.value;
    const [xs, ys] = (["x", "y"] as const).map((axis) => [...places.value.values()].map((it) => it[axis]));
    if (!xs?.length || !ys) return;
    const [left, top] = [Math.min(...xs), Math.min(...ys)];
    const [wide, high] = [Math.max(...xs) + WIDTH + MARGIN.lane - left, Math.max(...ys) + HEIGHT - top];
    const zoom = Math.max(leastZoom, Math.min(1, (width - 2 * MARGIN.x) / wide, (height - 2 * MARGIN.y) / high));
    const middle = anchor && wide * zoom > width ? anchor.x + WIDTH / 2 : left + wide / 2;
    const y = Math.max(MARGIN.y, (height - high * zoom) / 2) - top * zoom;
    fitted = { view: { x: width / 2 - middle * zoom, y, zoom }, again: () => fit(leastZoom, anchor) };
    void flow.setViewport(fitted.view);
  }

  /** Scrolls no further than it takes to show the stage. */
  function reveal(id?: string | null) {
    const place = places.value.get(id ?? "");
    const { width, height } = flow.dimensions.value;
    const { x, y, zoom } = flow.viewport.value;
    if (!place) return;
    const shift = (start: number, length: number, room: number, margin: number) =>
      start < 0 ? margin - start : start + length > room ? room - margin - start - length : 0;
    flow.panBy({
      x: shift(x + place.x * zoom, WIDTH * zoom, width, MARGIN.x),
      y: shift(y + place.y * zoom, HEIGHT * zoom, height, MARGIN.y),
    });
  }

  function open(id?: string) {
    fit(LEGIBLE_ZOOM, places.value.get(id ?? ""));
    reveal(id);
  }

  /** The canvas itself holds the focus for a stage that is new: that can't take it until it has been measured. */
  function focus(id: string | null) {
    const canvas = root.value;
    const give = () => canvas?.querySelector<HTMLElement>(`[data-stage="${CSS.escape(id ?? "")}"]`)?.focus(STILL);
    cancelAnimationFrame(frame);
    canvas?.focus(STILL);
    give();
    const again = () => document.activeElement === canvas && give();
    frame = requestAnimationFrame(() => (frame = requestAnimationFrame(again)));
  }

  /** The corner of a stage that is centred on a point of the window. Null if that is not on the canvas. */
  function cornerAt(at: Point): Point | null {
    const { x, y } = flow.screenToFlowCoordinate(at);
    return root.value?.contains(document.elementFromPoint(at.x, at.y)) ? { x: x - WIDTH / 2, y: y - HEIGHT / 2 } : null;
  }

  /** Where a first stage goes. */
  function topMiddle(): Point {
    const { x, y } = flow.project({ x: flow.dimensions.value.width / 2, y: MARGIN.y });
    return { x: x - WIDTH / 2, y };
  }

  const isFitted = () =>
    (["x", "y", "zoom"] as const).every((it) => fitted && Math.abs(flow.viewport.value[it] - fitted.view[it]) < 0.01);

  // In a view that the user chose, what was in the middle stays there when a pane opens beside the canvas.
  watch(
    () => flow.dimensions.value.width,
    (now, before) => before && (isFitted() ? fitted?.again() : flow.panBy({ x: (now - before) / 2, y: 0 })),
  );

  const far = computed(() => flow.viewport.value.zoom < FAR_ZOOM);

  return {
    far,
    fit,
    reveal,
    open,
    focus,
    cornerAt,
    topMiddle,
    zoomIn: () => flow.zoomIn(),
    zoomOut: () => flow.zoomOut(),
  };
}

export type Viewing = ReturnType<typeof useViewing>;

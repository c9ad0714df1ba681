/** What part of the canvas is in sight. */

import type { VueFlowStore } from "@vue-flow/core";
import type { Ref } from "vue";
import { HEIGHT, WIDTH } from "./layout";
import type { Point } from "./types";

export const LEAST_ZOOM = 0.05;
const LEGIBLE_ZOOM = 0.55;
/** Room for the bars of buttons above and below, and for the routes that go round the side. */
const MARGIN = { x: 24, y: 56, lane: 110 };

export function useViewing(flow: VueFlowStore, places: Ref<Map<string, Point>>) {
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
    void flow.setViewport({ x: width / 2 - middle * zoom, y, zoom });
  }

  /** Scrolls no further than it takes to show the stage. */
  function reveal(id: string | null) {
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

  return { fit, reveal, open: (anchor?: Point) => fit(LEGIBLE_ZOOM, anchor) };
}

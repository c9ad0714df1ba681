/**
 * Where stages without a `position` go. The layout is of all the stages and ignores their positions, so giving one a
 * position moves no other.
 */

import dagre from "@dagrejs/dagre";
import { positionOf, type Stage } from "./data";
import { goesBack, type Route } from "./routes";
import type { Point } from "./types";

export const WIDTH = 216;
export const HEIGHT = 96;
const GAP = 40;

export interface Layout {
  places: Map<string, Point>;
  /** By a route's id: the points that take it around other stages, while both its ends are at their `places`. */
  bends: Map<string, { to: string; points: Point[] }>;
}

export const NO_LAYOUT: Layout = { places: new Map(), bends: new Map() };

const near = (a: Point, b: Point, width: number, height: number) =>
  Math.abs(a.x - b.x) < width && Math.abs(a.y - b.y) < height;

/** The first place from `wanted` rightwards that no stage covers. */
export function freePlace(wanted: Point, taken: Point[]): Point {
  const place = { ...wanted };
  while (taken.some((it) => near(it, place, WIDTH + GAP / 2, HEIGHT + GAP / 2))) place.x += GAP;
  return place;
}

export function layOut(stages: Stage[], routes: Route[]): Layout {
  // Dagre keeps nodes in plain objects, where an id such as `constructor` would not be safe.
  const keys = new Map(stages.map(({ id }, index) => [id, `s${index}`]));
  const ends = (route: Route) => ({ v: keys.get(route.from)!, w: keys.get(route.to)!, name: route.id });
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  graph.setGraph({ nodesep: GAP + 16, edgesep: GAP, ranksep: 56 });
  for (const key of keys.values()) graph.setNode(key, { width: WIDTH, height: HEIGHT });
  // A way back shapes the layout only if nothing else leads to its stage.
  const reached = new Set([stages[0]?.id, ...routes.filter((it) => !goesBack(it.role)).map((it) => it.to)]);
  const shaping = routes.filter((it) => it.from !== it.to && !(goesBack(it.role) && reached.has(it.to)));
  for (const route of shaping)
    graph.setEdge(ends(route), route.condition ? { width: 130, height: 12, labelpos: "c" } : {});
  dagre.layout(graph);

  const places = new Map<string, Point>();
  for (const [id, key] of keys) {
    const { x, y } = graph.node(key) as Point;
    places.set(id, { x: Math.round(x - WIDTH / 2), y: Math.round(y - HEIGHT / 2) });
  }
  const bends: Layout["bends"] = new Map();
  for (const route of shaping) {
    const points = (graph.edge(ends(route)).points as Point[]).slice(1, -1);
    if (points.length > 1) bends.set(route.id, { to: route.to, points });
  }
  const placed = stages.flatMap((stage) => positionOf(stage) ?? []);
  for (const stage of stages) {
    const place = places.get(stage.id)!;
    const hidden = !positionOf(stage) && placed.some((it) => near(it, place, GAP, GAP / 2));
    if (hidden) places.set(stage.id, freePlace(place, [...placed, ...places.values()]));
  }
  return { places, bends };
}

/** The nearest stage in a direction. One that is straight ahead beats one that is as far but off to the side. */
export function neighbour(places: Map<string, Point>, id: string, direction: Point): string | null {
  const origin = places.get(id)!;
  let [best, least]: [string | null, number] = [null, Infinity];
  for (const [other, place] of places) {
    const [x, y] = [place.x - origin.x, place.y - origin.y];
    const ahead = x * direction.x + y * direction.y;
    const cost = ahead + 2 * Math.abs(x * direction.y + y * direction.x);
    if (ahead > 0 && cost < least) [best, least] = [other, cost];
  }
  return best;
}

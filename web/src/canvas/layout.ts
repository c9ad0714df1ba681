/**
 * Where stages without a `position` go. The layout is of all the stages and ignores their positions, so giving one a
 * position moves no other.
 */

import dagre from "@dagrejs/dagre";
import { grouped } from "../ui/grouped";
import { positionOf, type Stage } from "./data";
import { cross } from "./geometry";
import { goesBack, portOf, type Route } from "./routes";
import type { Point } from "./types";

export const WIDTH = 216;
export const HEIGHT = 96;
const GAP = 40;
/** With more routes than this, one layout is made and not several. */
const MOST_COMPARED = 60;

export interface Layout {
  places: Map<string, Point>;
  /** By a route's id: the points that take it around other stages, while both its ends are at their `places`. */
  bends: Map<string, { to: string; points: Point[]; label?: Point }>;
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

/** `asWritten` keeps routes in the order of their ports, where dagre would reorder them. */
function drawn(stages: Stage[], shaping: Route[], asWritten: boolean): Layout {
  // Dagre keeps nodes in plain objects, where an id such as `constructor` would not be safe.
  const keys = new Map(stages.map(({ id }, index) => [id, `s${index}`]));
  const ends = (route: Route) => ({ v: keys.get(route.from)!, w: keys.get(route.to)!, name: route.id });
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  graph.setGraph({ nodesep: GAP + 16, edgesep: GAP, ranksep: 56 });
  for (const key of keys.values()) graph.setNode(key, { width: WIDTH, height: HEIGHT });
  const isLabelled = (route: Route) => route.condition !== "" || route.role !== "next";
  for (const route of shaping)
    graph.setEdge(
      ends(route),
      isLabelled(route) ? { width: route.condition ? 130 : 50, height: 12, labelpos: "c" } : {},
    );
  dagre.layout(graph, { disableOptimalOrderHeuristic: asWritten });

  const places = new Map<string, Point>();
  const rows = new Set<number>();
  for (const [id, key] of keys) {
    const { x, y } = graph.node(key) as Point;
    places.set(id, { x: Math.round(x - WIDTH / 2), y: Math.round(y - HEIGHT / 2) });
    rows.add(y);
  }
  // A route runs straight past a row of stages, and turns only between rows.
  const past = ({ x, y }: Point) =>
    rows.has(y) ? [-1, 1].map((half) => ({ x, y: y + (half * HEIGHT) / 2 })) : { x, y };
  const leaving = grouped(shaping, (it) => it.from);
  const bends: Layout["bends"] = new Map();
  for (const route of shaping) {
    const edge = graph.edge(ends(route));
    const points = (edge.points as Point[]).slice(1, -1);
    const label = isLabelled(route) ? { x: edge.x as number, y: edge.y as number } : undefined;
    if (points.length > 1 || leaving.get(route.from)!.length > 1)
      bends.set(route.id, { to: route.to, points: points.flatMap(past), label });
  }
  return { places, bends };
}

function mirrored({ places, bends }: Layout): Layout {
  const right = Math.max(...[...places.values()].map(({ x }) => x));
  const flip = ({ x, y }: Point) => ({ x: right + WIDTH - x, y });
  return {
    places: new Map([...places].map(([id, { x, y }]) => [id, { x: right - x, y }])),
    bends: new Map(
      [...bends].map(([id, it]) => [id, { ...it, points: it.points.map(flip), label: it.label && flip(it.label) }]),
    ),
  };
}

function crossings({ places, bends }: Layout, routes: Route[], port: (route: Route) => number): number {
  const lines = routes.map((route) => {
    const [from, to] = [places.get(route.from)!, places.get(route.to)!];
    const start = { x: from.x + WIDTH * port(route), y: from.y + HEIGHT };
    return [start, ...(bends.get(route.id)?.points ?? []), { x: to.x + WIDTH / 2, y: to.y }];
  });
  return lines.flatMap((line, index) => lines.slice(0, index).filter((other) => cross(line, other))).length;
}

/** Dagre knows nothing of ports, so it can't see that two routes cross as they leave a stage. */
function leastCrossed(stages: Stage[], routes: Route[]): Layout {
  const byId = new Map(stages.map((stage) => [stage.id, stage]));
  const port = (route: Route) => portOf(byId.get(route.from), route.role);
  const ordered = routes.toSorted((one, other) => port(one) - port(other));
  const usual = drawn(stages, ordered, false);
  if (routes.length > MOST_COMPARED) return usual;
  const layouts = [drawn(stages, ordered, true), usual, mirrored(usual)];
  const counts = layouts.map((layout) => crossings(layout, routes, port));
  return layouts[counts.indexOf(Math.min(...counts))]!;
}

export function layOut(stages: Stage[], routes: Route[]): Layout {
  // A way back shapes the layout only if nothing else leads to its stage.
  const reached = new Set([stages[0]?.id, ...routes.filter((it) => !goesBack(it.role)).map((it) => it.to)]);
  const shaping = routes.filter((it) => it.from !== it.to && !(goesBack(it.role) && reached.has(it.to)));
  const { places, bends } = leastCrossed(stages, shaping);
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

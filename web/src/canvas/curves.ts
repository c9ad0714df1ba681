/** The line of a route: down from its port to the top of its stage, or round by the side if that is not below. */

import { enters, swing } from "./geometry";
import { HEIGHT, WIDTH } from "./layout";
import type { Point } from "./types";

export interface Curve {
  path: string;
  /** The arrow's head, as a path. */
  head: string;
  end: Point;
  label: Point;
  anchor: "middle" | "start";
  /** Points along it. */
  line: Point[];
}

const ARROW = 8;
const CLEARANCE = 20;
const MOST_LANES = 12;

function downwards(start: Point, bends: Point[], end: Point): Curve {
  const points = [start, ...bends, { x: end.x, y: end.y - ARROW }];
  const pieces = points.slice(1).map((to, index) => {
    const from = points[index]!;
    const middle = (from.y + to.y) / 2;
    return `C${from.x} ${middle} ${to.x} ${middle} ${to.x} ${to.y}`;
  });
  return {
    path: `M${start.x} ${start.y}${pieces.join("")}`,
    head: `M${end.x} ${end.y}l-5 -${ARROW + 1}h10z`,
    end,
    label: bends[bends.length >> 1] ?? { x: start.x + (end.x - start.x) * 0.7, y: (start.y + end.y) / 2 },
    anchor: "middle",
    line: points.slice(1).flatMap((to, index) => swing(points[index]!, to, "y")),
  };
}

/** Longer ways swing out further, so that they don't cover shorter ones. */
function roundTheSide(from: Point, to: Point): Curve {
  const start = { x: from.x + WIDTH, y: from.y + HEIGHT * 0.3 };
  const end = { x: to.x + WIDTH, y: to.y + HEIGHT * 0.6 };
  const lane = Math.max(start.x, end.x) + 24 + 2 * Math.sqrt(Math.abs(start.y - end.y));
  const turn = Math.min(16, Math.abs(start.y - end.y) / 2) * Math.sign(end.y - start.y);
  const corners = `H${lane - 16}q16 0 16 ${turn}V${end.y - turn}q0 ${turn} -16 ${turn}`;
  return {
    path: `M${start.x} ${start.y}${corners}H${end.x + ARROW}`,
    head: `M${end.x} ${end.y}l${ARROW + 1} -5v10z`,
    end,
    label: { x: lane + 6, y: (start.y + end.y) / 2 },
    anchor: "start",
    line: [start, { x: lane, y: start.y }, { x: lane, y: end.y }, end],
  };
}

function across(from: Point, to: Point, height: number): Curve {
  const sign = Math.sign(to.x - from.x);
  const start = { x: from.x + (sign > 0 ? WIDTH : 0), y: from.y + height };
  const end = { x: to.x + (sign > 0 ? 0 : WIDTH), y: to.y + height };
  const middle = (start.x + end.x) / 2;
  return {
    path: `M${start.x} ${start.y}C${middle} ${start.y} ${middle} ${end.y} ${end.x - sign * ARROW} ${end.y}`,
    head: `M${end.x} ${end.y}l${-sign * (ARROW + 1)} -5v10z`,
    end,
    label: { x: middle, y: (start.y + end.y) / 2 - 9 },
    anchor: "middle",
    line: swing(start, end, "x"),
  };
}

/** From the foot of one stage to the top of another, along an upright `lane`. */
function detour(start: Point, lane: number, end: Point): Curve {
  const [below, above] = [start.y + CLEARANCE, end.y - CLEARANCE];
  const line = [
    start,
    { x: start.x, y: below },
    { x: lane, y: below },
    { x: lane, y: above },
    { x: end.x, y: above },
    { x: end.x, y: end.y - ARROW },
  ];
  const toward = (from: Point, to: Point) => {
    const share = Math.min(0.5, ARROW / Math.hypot(to.x - from.x, to.y - from.y));
    return `${from.x + (to.x - from.x) * share} ${from.y + (to.y - from.y) * share}`;
  };
  const corners = line
    .slice(1, -1)
    .map((at, index) => `L${toward(at, line[index]!)}Q${at.x} ${at.y} ${toward(at, line[index + 2]!)}`);
  return {
    path: `M${start.x} ${start.y}${corners.join("")}V${end.y - ARROW}`,
    head: `M${end.x} ${end.y}l-5 -${ARROW + 1}h10z`,
    end,
    label: { x: (start.x + lane) / 2, y: below },
    anchor: "middle",
    line,
  };
}

function direct(from: Point, port: number, to: Point, bends: Point[]): Curve {
  if (to.y >= from.y + HEIGHT + 2 * ARROW) {
    const start = { x: from.x + WIDTH * port, y: from.y + HEIGHT };
    const { x } = bends.at(-1) ?? start;
    const straight = x > to.x + 2 * ARROW && x < to.x + WIDTH - 2 * ARROW;
    return downwards(start, bends, { x: straight ? x : to.x + WIDTH / 2, y: to.y });
  }
  const beside = Math.abs(to.x - from.x) >= WIDTH + 2 * ARROW;
  return beside ? across(from, to, HEIGHT * (to.x > from.x ? 0.3 : 0.6)) : roundTheSide(from, to);
}

/** `from`, `to` and `others` are stages' corners. `port` is a share of the width. */
export function curveOf(from: Point, port: number, to: Point, bends: Point[], others: Point[]): Curve {
  const [top, bottom] = [Math.min(from.y, to.y) - HEIGHT - CLEARANCE, Math.max(from.y, to.y) + HEIGHT + CLEARANCE];
  const between = others.filter(({ y }) => y > top && y < bottom);
  const avoids = (stages: Point[]) => (curve: Curve) => !stages.some((it) => enters(curve.line, it, WIDTH, HEIGHT));
  const plain = direct(from, port, to, bends);
  if (avoids(between)(plain)) return plain;

  const all = [from, to, ...between];
  const start = { x: from.x + WIDTH * port, y: from.y + HEIGHT };
  const end = { x: to.x + WIDTH / 2, y: to.y };
  // Routes from different ports keep to different lanes.
  const margin = CLEARANCE * (0.6 + port);
  const length = (lane: number) => Math.abs(lane - start.x) + Math.abs(lane - end.x);
  const lanes = [...new Set(all.flatMap(({ x }) => [x + WIDTH + margin, x - margin]))].sort(
    (a, b) => length(a) - length(b),
  );
  const tried = [...lanes.slice(0, MOST_LANES), Math.max(...lanes), Math.min(...lanes)];
  return tried.map((lane) => detour(start, lane, end)).find(avoids(all)) ?? plain;
}

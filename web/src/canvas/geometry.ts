/** Lines as lists of points, to tell what they run into. */

import type { Point } from "./types";

const STEPS = 8;

/** The points of an S that leaves `from` and meets `to` along `axis`. */
export function swing(from: Point, to: Point, axis: "x" | "y"): Point[] {
  return Array.from({ length: STEPS + 1 }, (_, step) => {
    const t = step / STEPS;
    const [along, aside] = [1.5 * t * (1 - t) + t ** 3, t * t * (3 - 2 * t)];
    const [x, y] = axis === "x" ? [along, aside] : [aside, along];
    return { x: from.x + (to.x - from.x) * x, y: from.y + (to.y - from.y) * y };
  });
}

const pieces = (line: Point[]) => line.slice(1).map((to, index) => [line[index]!, to] as const);

/** Each piece counts as the rectangle around it, so a slanting one should be short. */
export const enters = (line: Point[], corner: Point, width: number, height: number): boolean =>
  pieces(line).some(
    ([a, b]) =>
      Math.max(a.x, b.x) > corner.x &&
      Math.min(a.x, b.x) < corner.x + width &&
      Math.max(a.y, b.y) > corner.y &&
      Math.min(a.y, b.y) < corner.y + height,
  );

const side = (a: Point, b: Point, it: Point) => (b.x - a.x) * (it.y - a.y) - (b.y - a.y) * (it.x - a.x);

/** Lines that only meet at an end don't cross. */
export const cross = (one: Point[], other: Point[]): boolean =>
  pieces(one).some(([a, b]) =>
    pieces(other).some(([c, d]) => side(a, b, c) * side(a, b, d) < 0 && side(c, d, a) * side(c, d, b) < 0),
  );

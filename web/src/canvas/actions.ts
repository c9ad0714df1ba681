/** What the user can do on the canvas, whether by pointer, key or button. */

import { nextTick, shallowRef, watch } from "vue";
import { ignoreEcho } from "../ui/echo";
import type { Board, Loose } from "./board";
import { renamingOf, withValue } from "./data";
import { useDragging } from "./dragging";
import * as edits from "./edits";
import { freePlace, HEIGHT } from "./layout";
import { portsOf, routesOf, type Route } from "./routes";
import type { Change, Point } from "./types";
import type { Viewing } from "./viewing";

export const STRIDE = 16;

export function useActions(board: Board, viewing: Viewing, send: (change: Change, series?: string) => void) {
  const { shown, places, selected, selectedStage, selectedRoute } = board;
  /** The route whose end is being chosen in a dialog. */
  const asking = shallowRef<Loose | null>(null);
  const { dragged, start: pull } = useDragging<Loose>((loose, at) => {
    if (!at) return (asking.value = loose);
    const to = document.elementFromPoint(at.x, at.y)?.closest<HTMLElement>("[data-stage]")?.dataset.stage;
    // A slip of the hand must not make a stage lead to itself. The dialog can.
    if (to && to !== loose.from) tie(loose, to);
  });

  // What was begun under a stage's old id goes on under its new one.
  watch(board.stages, (now, before) => {
    const [from, to] = renamingOf(before, now) ?? [];
    if (!from || !to) return;
    const routes = routesOf(before.get(from)!).map(
      (route, index) => [route.id, routesOf(now.get(to)!)[index]] as const,
    );
    const followed = new Map(routes);
    board.selectedRouteId.value = followed.get(board.selectedRouteId.value ?? "")?.id ?? board.selectedRouteId.value;
    if (asking.value?.from === from) {
      asking.value = { ...asking.value, from: to, route: followed.get(asking.value.route?.id ?? "") };
    }
  });

  function edit(change: Change, series?: string) {
    if (!shown.readonly) send((data) => board.keepPlacesIn(change(data)), series);
  }

  async function select(id: string | null, route: string | null = null) {
    selected.value = id;
    board.selectedRouteId.value = route;
    await nextTick();
    viewing.focus(id);
  }

  function nextPlace(): Point {
    const taken = [...places.value.values()];
    const above = places.value.get(selected.value ?? "") ?? taken.at(-1);
    return above ? freePlace({ x: above.x, y: above.y + HEIGHT + 4 * STRIDE }, taken) : viewing.topMiddle();
  }

  /** `at` is a point in the window. Without one, the stage goes below the selected stage, or the last. */
  function add(kind: string, at: Point | null) {
    const place = at ? viewing.cornerAt(at) : nextPlace();
    if (!place) return;
    const id = edits.freeId(shown.data, kind);
    edit((data) => edits.addStage(data, edits.freeId(data, kind), kind, place));
    void select(id);
  }

  function drop(id: string, at: Point) {
    edit((data) => edits.moveStage(data, id, at));
    void select(id);
  }

  async function nudge(id: string, direction: Point) {
    const { x, y } = places.value.get(id)!;
    const to = { x: x + direction.x * STRIDE, y: y + direction.y * STRIDE };
    edit((data) => edits.moveStage(data, id, to), `move ${id}`);
    await nextTick();
    viewing.reveal(id);
  }

  function tie({ from, role, route }: Loose, to: string) {
    edit((data) => (route ? edits.reconnect(data, route, to) : edits.connect(data, from, role, to)));
    void select(from, route?.id);
  }

  /** Asks where `route` should lead, or else a new route from the selected stage. */
  function askRoute(route?: Route) {
    const stage = selectedStage.value;
    const role = route?.role ?? (stage && portsOf(stage)[0]);
    if (stage && role && !shown.readonly) asking.value = { from: stage.id, role, route };
  }

  function remove(press: MouseEvent | KeyboardEvent) {
    const [route, id] = [selectedRoute.value, selectedStage.value?.id];
    if (!id || shown.readonly) return;
    ignoreEcho(press);
    edit((data) => (route ? edits.disconnect(data, route) : edits.removeStage(data, id)));
    void select(route ? id : null);
  }

  function startHere() {
    const id = selectedStage.value?.id;
    if (!id) return;
    edit((data) => withValue(data, ["entry"], id));
    void select(id);
  }

  async function tidy() {
    edit(edits.withoutPositions);
    await nextTick();
    board.arrange();
    viewing.fit();
  }

  return { asking, dragged, pull, select, add, drop, nudge, tie, askRoute, remove, startHere, tidy };
}

export type Actions = ReturnType<typeof useActions>;

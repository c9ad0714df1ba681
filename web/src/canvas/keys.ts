import type { Actions } from "./actions";
import type { Board } from "./board";
import { neighbour } from "./layout";
import type { Point } from "./types";
import type { Viewing } from "./viewing";

const ARROWS: Record<string, Point> = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
};

/** `open` leads to what is around the canvas. The help in messages.ts lists these keys. */
export function keyHandler(
  board: Board,
  actions: Actions,
  viewing: Viewing,
  open: Record<"inspect" | "palette" | "help", () => void>,
) {
  const { selected, selectedRoute } = board;

  function step(direction: Point, moving: boolean) {
    const id = board.selectedStage.value?.id;
    if (!id) return actions.select(board.tabStop.value ?? null);
    return moving ? actions.nudge(id, direction) : actions.select(neighbour(board.places.value, id, direction) ?? id);
  }

  function nextRoute() {
    const own = board.routes.value.filter((it) => it.from === selected.value);
    board.selectedRouteId.value = own[own.findIndex((it) => it === selectedRoute.value) + 1]?.id ?? null;
  }

  function choose({ target }: KeyboardEvent) {
    const focused = (target as HTMLElement).dataset.stage;
    if (focused && selected.value === null) void actions.select(focused);
    else if (selectedRoute.value) actions.askRoute(selectedRoute.value);
    else open.inspect();
  }

  const keys: Record<string, (event: KeyboardEvent) => unknown> = {
    a: open.palette,
    c: () => actions.askRoute(),
    r: nextRoute,
    s: actions.startHere,
    enter: choose,
    " ": choose,
    delete: actions.remove,
    backspace: actions.remove,
    escape: () => actions.select(selectedRoute.value ? selected.value : null),
    "+": viewing.zoomIn,
    "=": viewing.zoomIn,
    "-": viewing.zoomOut,
    "0": () => viewing.fit(),
    "?": open.help,
  };

  return (event: KeyboardEvent) => {
    if (event.ctrlKey || event.metaKey || event.altKey || (event.target as Element).closest("button, dialog")) return;
    const [direction, action] = [ARROWS[event.key], keys[event.key.toLowerCase()]];
    if (direction) void step(direction, event.shiftKey);
    else action?.(event);
    if (direction || action) event.preventDefault();
  };
}

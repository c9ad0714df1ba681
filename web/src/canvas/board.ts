/**
 * What the stages and routes on one canvas are drawn from. Each looks up its own part through a computed value, so an
 * edit redraws only what it changed, and a drag only the stage that moves and its routes.
 */

import { computed, type InjectionKey, type Ref, ref, shallowRef, watch } from "vue";
import { grouped } from "../ui/grouped";
import { positionOf, stagesOf } from "./data";
import { layOut, NO_LAYOUT } from "./layout";
import { type Role, type Route, routesOf } from "./routes";
import type { Lit, Point, Problem, WorkflowData } from "./types";

export interface Shown {
  data: WorkflowData;
  problems?: Problem[];
  readonly?: boolean;
  lit?: Lit | null;
}

/** The loose end of a new route, or of one that is being moved. */
export type Loose = { from: string; role: Role; route?: Route };

export function useBoard(shown: Shown, selected: Ref<string | null>) {
  const stages = computed(() => stagesOf(shown.data));
  const routes = computed<Route[]>((before) => {
    const now = [...stages.value.values()].flatMap(routesOf).filter((it) => stages.value.has(it.to));
    return before && JSON.stringify(before) === JSON.stringify(now) ? before : now;
  });
  const shape = computed(() =>
    JSON.stringify([[...stages.value.keys()], routes.value.map((it) => [it.id, it.role, it.to])]),
  );
  const layout = shallowRef(NO_LAYOUT);
  let drawnHere: WorkflowData | null = null;

  function arrange() {
    const all = [...stages.value.values()];
    layout.value = all.every(positionOf) ? NO_LAYOUT : layOut(all, routes.value);
  }

  watch(
    [shape, stages],
    ([now], [before]) => {
      const homeless = [...stages.value.values()].some((it) => !positionOf(it) && !layout.value.places.has(it.id));
      if (homeless || (now !== before && shown.data !== drawnHere)) arrange();
    },
    { immediate: true },
  );

  const places = computed(() => {
    const placeOf = (id: string) => positionOf(stages.value.get(id)!) ?? layout.value.places.get(id) ?? { x: 0, y: 0 };
    return new Map<string, Point>([...stages.value.keys()].map((id) => [id, placeOf(id)]));
  });
  const selectedRouteId = ref<string | null>(null);

  return {
    shown,
    stages,
    routes,
    layout,
    places,
    arrange,
    /** Stages stay where they are through an edit that is made on the canvas, under the user's hand. */
    keepPlacesIn: (data: WorkflowData) => (drawnHere = data),
    selected,
    selectedStage: computed(() => stages.value.get(selected.value ?? "")),
    selectedRouteId,
    selectedRoute: computed(() =>
      routes.value.find((it) => it.id === selectedRouteId.value && it.from === selected.value),
    ),
    /** The one stage that Tab stops at. */
    tabStop: computed(() => (stages.value.has(selected.value ?? "") ? selected.value : [...stages.value.keys()][0])),
    problems: computed(() => grouped(shown.problems ?? [], (it) => it.stage ?? "")),
    litRoutes: computed(() => new Set(shown.lit?.routes.map((it) => JSON.stringify(it)))),
  };
}

export type Board = ReturnType<typeof useBoard>;

export interface Hands {
  /** The user pressed on a port, or on the end of a route. */
  pull(loose: Loose, event: PointerEvent): void;
}

export const BOARD: InjectionKey<Board & Hands> = Symbol();

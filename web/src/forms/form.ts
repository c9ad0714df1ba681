import { computed, inject, type InjectionKey, provide, shallowReactive, watch } from "vue";
import type { Schemas } from "../api/types";
import type { Row } from "./rows";
import type { WorkflowSchema } from "./schema";
import { type Path, startsWith } from "./values";

export type Problem = Pick<Schemas["Problem"], "level" | "message"> & { path?: Path; line?: number };

export type Variable = Schemas["Variable"];

export interface Option {
  value: string;
  label: string;
}

/** What the fields of one form share. Each function may read reactive state. */
export interface Surroundings {
  schema: WorkflowSchema;
  problems(): Problem[];
  /** Keys of a model that mean nothing here. One that is in use is shown all the same. */
  idle?(model: string): string[];
  stages?(): Option[];
  agents?(): string[];
  /** Likely values for the text under a key. */
  suggestions?(key: string): string[];
  /** An entry of the map at `path` has its new name for good. */
  renamed?(path: Path, from: string, to: string): void;
  /** Keeps a map's rows, by its path, while some show what its value can't hold: a name that is taken, or none. */
  looseRows?: { get(place: string): Row[] | undefined; set(place: string, rows: Row[] | undefined): void };
  variables?(): Promise<Variable[]>;
}

const FORM: InjectionKey<Surroundings & ReturnType<typeof placing>> = Symbol("form");

/** A problem belongs to the deepest field on show that holds its path. */
function placing(problems: () => Problem[]) {
  // Counted, because a field may take over a path before its last holder lets go.
  const shown = shallowReactive(new Map<string, number>());
  const placeOf = ({ path = [] }: Problem) =>
    path.map((_, index) => JSON.stringify(path.slice(0, index + 1))).findLast((place) => shown.get(place));
  return {
    shown,
    problemsAt: (place: string | undefined) => problems().filter((problem) => placeOf(problem) === place),
    troubled: (path: Path) => problems().some((problem) => startsWith(problem.path ?? [], path)),
  };
}

/** Gives the problems that no field shows. */
export function provideForm(surroundings: Surroundings) {
  const form = { ...surroundings, ...placing(surroundings.problems) };
  provide(FORM, form);
  return computed(() => form.problemsAt(undefined));
}

export const useForm = () => inject(FORM)!;

/** Claims the problems at a path, for as long as the calling component lives. */
export function useProblems(path: () => Path) {
  const { shown, problemsAt } = useForm();
  const place = computed(() => JSON.stringify(path()));
  watch(
    place,
    (now, _, onCleanup) => {
      shown.set(now, (shown.get(now) ?? 0) + 1);
      onCleanup(() => shown.set(now, (shown.get(now) ?? 1) - 1));
    },
    { immediate: true },
  );
  return computed(() => problemsAt(place.value));
}

"""How the stages fit together: routes, ends, gates and what expressions read.

It works on outlines, which even a stage with errors has, so that one mistake hides no other. Where an outline does
not know something, the checks assume the best, so that one mistake is not reported twice either.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from handrail.workflow.expressions import ExpressionError, Reference, hyphen_hint, references
from handrail.workflow.hints import code, did_you_mean, listing, nearest
from handrail.workflow.outlines import Outline
from handrail.workflow.problems import Findings, Place, label

_STEP_KEYS = ("output", "summary", "status", "visits")
_SYSTEM_KEYS = ("user", "elapsed_ms", "last_error", "loop_count")

Links = Mapping[str, set[str]]


def check_graph(outlines: list[Outline], entry: str | None, inputs: Collection[str] | None, findings: Findings) -> None:
    graph = _Graph(outlines, findings)
    if entry is not None:
        entry = graph.resolve(("entry",), entry)
    if entry is not None:
        graph.check_paths(entry)
    graph.check_open_routes()
    for outline in outlines:
        for place, source in outline.expressions:
            _check_expression(graph, outline, place, source, inputs, findings)


class _Graph:
    def __init__(self, outlines: list[Outline], findings: Findings) -> None:
        self._findings = findings
        self.stages: dict[str, Outline] = {}
        self._after: dict[str, set[str]] = defaultdict(set)
        self._before: dict[str, set[str]] = defaultdict(set)
        self._earlier: dict[str, set[str]] = {}
        self._ends: set[str] = set()
        self._cut_off: set[str] = set()
        for outline in outlines:
            first = self.stages.setdefault(outline.id, outline)
            if first is not outline:
                line = findings.line((*first.place, "id"))
                findings.error((*outline.place, "id"), f"the stage on line {line} has this id too. Rename one of them.")
        for outline in outlines:
            self._link(outline)

    def resolve(self, place: Place, target: str) -> str | None:
        """Reports a target that does not exist, and returns the stage that was most likely meant."""
        if target in self.stages:
            return target
        meant = nearest(target, self.stages)
        if "," in target or "，" in target:
            remedy = "Write several routes as a list, with plain commas: [a, b]."
        elif meant:
            remedy = f"Did you mean {code(meant)}?"
        elif target.casefold() in ("end", "done", "none", "finish") and place != ("entry",):
            remedy = "A run ends at a stage with `next: []`."
        else:
            remedy = f"Add that stage, or use {listing(self.stages, 'or')}."
        self._findings.error(place, f"{label(place)} leads to {code(target)}, but no stage has that id. {remedy}")
        return meant

    def _link(self, outline: Outline) -> None:
        targets = set(self.stages) if outline.has_unknown_exits else set()
        seen: set[str] = set()
        for route in outline.exits:
            if route.to in seen and route.role == "next":
                self._findings.error(route.place, f"two routes lead to {code(route.to)}. Join them into one.")
            elif target := self.resolve(route.place, route.to):
                targets.add(target)
            else:
                self._ends.add(outline.id)
            seen.add(route.to)
        if outline.has_unknown_exits or outline.is_last:
            self._ends.add(outline.id)
        self._after[outline.id] |= targets
        for target in targets:
            self._before[target].add(outline.id)

    def check_paths(self, entry: str) -> None:
        reachable, can_end = _spread([entry], self._after), _spread(self._ends, self._before)
        self._cut_off = self.stages.keys() - reachable
        for id, outline in self.stages.items():
            if id in self._cut_off:
                remedy = "Add it to another stage's `next`, or remove it."
                self._findings.warning(outline.place, f"no path from the entry leads here, so it never runs. {remedy}")
        trapped = [id for id in self.stages if id in reachable and id not in can_end]
        if trapped:
            # Point into the loop itself: mending it there also frees the stages that lead to it.
            worst = min(reversed(trapped), key=lambda id: len(_spread([id], self._after)))
            self._findings.error(
                (*self.stages[worst].place, "next"),
                f"no end can be reached from {listing(trapped)}. Add a route that leads to a stage with `next: []`.",
            )

    def check_open_routes(self) -> None:
        """Warns of a route that skips its stage's gate and need never come to another."""
        unguarded: dict[str, set[str]] = defaultdict(set)
        for id, outline in self.stages.items():
            for route in outline.exits:
                if not (route.gate and outline.has_gates):
                    unguarded[route.to].add(id)
        free = _spread([id for id, end in self.stages.items() if not (end.exits or end.has_gates)], unguarded)
        for outline in self.stages.values():
            for route in outline.exits:
                if outline.has_gates and not route.gate and route.to in free:
                    self._findings.warning(
                        route.place,
                        f"the route to {code(route.to)} has `gate: false` and reaches an end past no other gate, so "
                        "the agent can finish unchecked. Keep `gate: false` for routes that go back.",
                    )

    def may_precede(self, earlier: str, later: str) -> bool:
        if later not in self._earlier:
            self._earlier[later] = _spread(self._before[later], self._before) - self._cut_off
        return (
            later in self._cut_off
            or earlier in self._earlier[later]
            or any(route.role == "inner" for outline in self.stages.values() for route in outline.exits)
        )


def _spread(starts: Iterable[str], links: Links) -> set[str]:
    """The starts, and everything that their links lead to."""
    seen = set(starts)
    waiting = list(seen)
    while waiting:
        fresh = links.get(waiting.pop(), set()) - seen
        seen |= fresh
        waiting += fresh
    return seen


def _check_expression(
    graph: _Graph, stage: Outline, place: Place, source: str, inputs: Collection[str] | None, findings: Findings
) -> None:
    try:
        read = dict.fromkeys(tuple(map(str, reference)) for reference in references(source))
    except ExpressionError as error:
        findings.error(place, f"{label(place)} is not a valid expression. {error}")
        return
    faults = [fault for reference in read if (fault := _reference_fault(graph, stage, reference, inputs))]
    if faults and (hint := hyphen_hint(source)):
        faults = [f"reads something that does not exist.{hint}"]
    for fault in dict.fromkeys(faults):
        findings.error(place, f"{label(place)} {fault}")


def _reference_fault(graph: _Graph, stage: Outline, reference: Reference, inputs: Collection[str] | None) -> str | None:
    root, *keys = map(str, reference)
    reads = f"reads {code('.'.join([root, *keys]))}"

    def unknown(word: str, known: Collection[str], remedy: str) -> str | None:
        return None if word in known else f"{reads}, which does not exist.{did_you_mean(word, known) or ' ' + remedy}"

    match root, keys:
        case "input", [name, *_] if inputs is not None:
            return unknown(name, ["task", *inputs], "Declare it under `inputs`.")
        case "system", [name, *_]:
            return unknown(name, _SYSTEM_KEYS, f"Use {listing(_SYSTEM_KEYS, 'or')}.")
        case "steps", [id, *_] if id not in graph.stages:
            return unknown(id, graph.stages, f"The stages are {listing(graph.stages)}.")
        case "steps", [_, "status" | "visits"]:
            return None
        case "steps", [id, *_] if not graph.may_precede(id, stage.id):
            return f"{reads}, but no path runs {code(id)} before this stage. Read an earlier stage, or add a route."
        case "steps", [id, "output", name, *_] if (outputs := graph.stages[id].outputs) is not None:
            return unknown(name, outputs, f"Declare it under `output` in {code(id)}.")
        case "steps", [_, key, *_]:
            return unknown(key, _STEP_KEYS, f"A stage has {listing(_STEP_KEYS)}.")
    return unknown(
        root,
        ("input", "steps", "system", "vars", "agents", "item"),
        "Start with `input`, `steps` or `system`, or put text in quotes.",
    )

"""The routes between stages: what leads where, what runs inside what, and what may have run before what."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property

from handrail.workflow.hints import code, listing, nearest
from handrail.workflow.outlines import Outline
from handrail.workflow.problems import Findings, Place, label

Links = Mapping[str, set[str]]


def spread(starts: Iterable[str], links: Links, known: Links | None = None) -> set[str]:
    """The starts, and everything that their links lead to. `known` has that answer for some stages."""
    seen = set(starts)
    waiting = list(seen)
    while waiting:
        id = waiting.pop()
        if known and id in known:
            seen |= known[id]
        else:
            fresh = links.get(id, set()) - seen
            if known:  # Taking these first keeps a route back from being walked again for each stage.
                seen.update(*(known[target] for target in fresh if target in known))
                fresh -= seen
            seen |= fresh
            waiting += fresh
    return seen


def postorder(starts: Iterable[str], following: Callable[[str], Iterable[str]]) -> Iterator[str]:
    """Each stage after those that it leads to, but for routes that close a loop. Later targets are taken first."""
    seen, trail = set(), [("", list(starts))]
    while trail:
        if not (waiting := trail[-1][1]):
            id, _ = trail.pop()
            yield from [id] if trail else []
        elif (target := waiting.pop()) not in seen:
            seen.add(target)
            trail.append((target, list(following(target))))


def reverse(links: Links) -> Links:
    back: dict[str, set[str]] = defaultdict(set)
    for id, targets in links.items():
        for target in targets:
            back[target].add(id)
    return back


class Graph:
    """The stages of a file and the routes between them. Building it reports repeated ids and routes to nowhere."""

    def __init__(self, outlines: list[Outline], entry: str | None, findings: Findings) -> None:
        self._findings = findings
        self.stages: dict[str, Outline] = {}
        self.onward: dict[str, set[str]] = defaultdict(set)
        """Where a stage's own track goes on."""
        self.inner: dict[str, set[str]] = defaultdict(set)
        """The first stages of the tracks that it starts."""
        self.ends: set[str] = set()
        self.is_whole = not any(outline.has_unknown_exits for outline in outlines)
        self._inside: dict[str, set[str]] = {}
        self._later: dict[tuple[str, bool], set[str]] = {}
        for outline in outlines:
            first = self.stages.setdefault(outline.id, outline)
            if first is not outline:
                line = findings.line((*first.place, "id"))
                findings.error((*outline.place, "id"), f"the stage on line {line} has this id too. Rename one of them.")
        for outline in outlines:
            self._link(outline)
        self.links = {id: self.onward[id] | self.inner[id] for id in self.stages}
        self.entry = None if entry is None else self._resolve(("entry",), entry)

    def reach(self, starts: Iterable[str]) -> set[str]:
        """The starts, and every stage that may run after or inside them."""
        return spread(starts, self.links, self._closures)

    def inside(self, id: str) -> set[str]:
        if id not in self._inside:
            self._inside[id] = self.reach(self.inner[id])
        return self._inside[id]

    def holders(self, id: str) -> list[Outline]:
        """The `parallel` and `loop` stages that it runs in, at any depth."""
        return [outline for outline in self._containers if id in self.inside(outline.id)]

    @cached_property
    def reachable(self) -> set[str]:
        return self.reach([self.entry]) if self.entry is not None and self.is_whole else set(self.stages)

    def may_precede(self, earlier: str, later: str, *, across_items: bool = False) -> bool:
        """Whether `earlier` can have ended by the time that `later` begins, leaving aside tracks that race."""
        if not self.is_whole or later not in self.reachable:
            return True
        if (earlier, across_items) not in self._later:
            starts = set(self.onward[earlier])
            if self.stages[earlier].data.get("join") == "none":
                starts |= self.inner[earlier]
            for holder in self.holders(earlier):
                starts |= self.onward[holder.id]
                if "until" in holder.data or (across_items and "for_each" in holder.data):
                    starts |= self.inner[holder.id]
            self._later[earlier, across_items] = self.reach(starts)
        return earlier in self.reachable and later in self._later[earlier, across_items]

    def is_beside(self, one: str, other: str) -> bool:
        """Whether they can be in two branches of one `parallel`, or in a worker and the track that started it."""
        for holder in self.holders(one):
            tracks = self.inner[holder.id] | (self.onward[holder.id] if holder.data.get("join") == "none" else set())
            if any(other in self._closures[first] and one not in self._closures[first] for first in tracks):
                return True
        return False

    @cached_property
    def _containers(self) -> list[Outline]:
        return [outline for id, outline in self.stages.items() if self.inner[id]]

    @cached_property
    def _closures(self) -> Links:
        """All that each stage reaches. It is computed in postorder, to reuse the answers of the stages that follow."""
        known: dict[str, set[str]] = {}
        for id in postorder(self.stages, self.links.__getitem__):
            known[id] = spread([id], self.links, known)
        return known

    def _resolve(self, place: Place, target: str) -> str | None:
        """Reports a target that does not exist, and returns the stage that was most likely meant."""
        if target in self.stages:
            return target
        meant = nearest(target, self.stages)
        if "," in target or "，" in target:
            remedy = "Write several routes as a list, with plain commas: [a, b]."
        elif meant:
            remedy = f"Did you mean {code(meant)}?"
        elif target.casefold() in ("end", "done", "none", "finish") and place != ("entry",):
            remedy = "A run ends at a stage with `next: []`, or at one with `kind: end`."
        else:
            remedy = f"Add that stage, or use {listing(self.stages, 'or')}."
        self._findings.error(place, f"{label(place)} leads to {code(target)}, but no stage has that id. {remedy}")
        return meant

    def _link(self, outline: Outline) -> None:
        seen: set[tuple[str, str]] = set()
        for edge in outline.edges:
            place, is_repeated = (*outline.place, *edge.place), (edge.role, edge.to) in seen
            if is_repeated and edge.role == "next":
                self._findings.error(place, f"two routes lead to {code(edge.to)}. Join them into one.")
            elif is_repeated and edge.role == "inner":
                remedy = "Keep one; to run a stage several times, use a `loop` with `for_each`."
                self._findings.error(place, f"two branches start at {code(edge.to)}. {remedy}")
            elif target := self._resolve(place, edge.to):
                (self.inner if edge.role == "inner" else self.onward)[outline.id].add(target)
            else:
                self.ends.add(outline.id)
            seen.add((edge.role, edge.to))
        if outline.has_unknown_exits or outline.is_last:
            self.ends.add(outline.id)

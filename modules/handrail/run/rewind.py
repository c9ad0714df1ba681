"""The part of the fold that takes a run back to where some of its visits began, for a revision that redoes them.

A track is cut at such a visit. The stages that hold the track are open again, and their own tracks are cut after them.
Tracks beside it stay as they are.
"""

from collections.abc import Iterable, Iterator, Mapping
from math import inf
from typing import Any, NamedTuple

from handrail.run import baselines
from handrail.run.data import afresh
from handrail.run.events import ScopeKind
from handrail.run.frozen import replace
from handrail.run.state import ROOT, Finished, Run, Scope, Visit, inside, starts_afresh
from handrail.run.trail import Trail
from handrail.workflow.kinds import ContainerStage


class Level(NamedTuple):
    """One step of a scope's id."""

    scope: str
    opener: Visit
    number: int


class Cut:
    """What is lost when a run goes back to the `starts`."""

    def __init__(self, run: Run, starts: Iterable[str] = ()) -> None:
        self.visits = {it.id: it for it in (*(done.visit for done in run.history), *run.cancelled)} | dict(run.active)
        self.reopened: dict[str, set[int]] = {}
        """The stages that are open again, and which of their scopes are."""
        self._starts: list[Visit] = []
        self._first_lost: dict[str, float] = {}
        self._last_pass: dict[str, float] = {}
        for name in starts:
            self.add(self.visits[name])

    @property
    def starts(self) -> list[Visit]:
        """Those that no other has made pointless."""
        return [it for it in self._starts if not self.loses(it.scope, it.number - 1)]

    def add(self, start: Visit) -> None:
        self._starts.append(start)
        self._lose_from(start.scope, start.number)
        for level in self.levels(start.scope):
            if is_detached(opener := level.opener):
                break
            self.reopened.setdefault(opener.id, set()).add(level.number)
            self._lose_from(opener.scope, opener.number + 1)
            if _kind(opener) == "pass":
                self._last_pass[opener.id] = min(level.number, self._last_pass.get(opener.id, inf))

    def levels(self, scope: str) -> Iterator[Level]:
        """The innermost first."""
        while scope != ROOT:
            outer, _, step = scope.rpartition("/")
            opener, _, number = step.partition(".")
            yield Level(scope, self.visits[opener], int(number))
            scope = outer

    def loses(self, scope: str, number: int) -> bool:
        """Whether what happened in the scope, once that many visits had begun, is undone."""
        return number >= self._first_lost.get(scope, inf) or any(
            it.opener.number >= self._first_lost.get(it.opener.scope, inf)
            or it.number > self._last_pass.get(it.opener.id, inf)
            for it in self.levels(scope)
        )

    def keeps(self, visit: Visit) -> bool:
        """Whether it stays as it is."""
        final = visit.audit and visit.scope == ROOT
        return not (final or visit.id in self.reopened or self.loses(visit.scope, visit.number))

    def _lose_from(self, scope: str, number: int) -> None:
        self._first_lost[scope] = min(number, self._first_lost.get(scope, inf))


def is_detached(opener: Visit) -> bool:
    return isinstance(opener.stage, ContainerStage) and opener.stage.detaches


def rewind(run: Run, starts: Iterable[str]) -> Run:
    cut = Cut(run, starts)
    kept = [done for done in run.history if cut.keeps(done.visit)]
    opened = (_reopened(cut.visits[name], numbers) for name, numbers in cut.reopened.items())
    visits = [*filter(cut.keeps, run.active.values()), *(it for it in opened if not cut.loses(it.scope, it.number))]
    active = {it.id: it for it in sorted(visits, key=lambda it: it.number)}
    bypassed = {stage: where for stage, where in run.bypassed.items() if not cut.loses(*where)}
    agents = {it.stage.named_agent for it in (*(done.visit for done in kept), *visits)}
    undone = [it for it in cut.visits.values() if not (cut.keeps(it) or it.id in active)]
    # What is done anew before a stage may change the files that it protects. The stage's own changes stay refused.
    anew, in_use = {it.place for it in undone}, {run.baseline_key(it) for it in visits if it.id in run.active}
    return replace(
        run,
        active=active,
        history=Trail.of(kept),
        cancelled=Trail.of(filter(cut.keeps, run.cancelled)),
        undone=Trail.of((*run.undone, *undone)),
        baselines={key: it for key, it in run.baselines.items() if key[0] not in anew or key in in_use},
        unchecked=baselines.unchecked_after(run, (it for it in run.active.values() if it.id not in active)),
        audits=Trail.of(done for done in run.audits if cut.keeps(done.visit)),
        scopes=_scopes(run, cut, kept, list(active.values()), bypassed),
        bypassed=bypassed,
        skipped=tuple(stage for stage in run.skipped if any(stage == other for _, other in bypassed)),
        agents={name: status for name, status in run.agents.items() if name in agents},
        owes_turn=False,
    )


def _reopened(visit: Visit, numbers: set[int]) -> Visit:
    opened = min(numbers) + 1 if _kind(visit) == "pass" else visit.opened
    results = Trail.of(it for it in visit.results if it[0] < opened and it[0] not in numbers)
    return replace(visit, opened=opened, results=results)


def _kind(opener: Visit) -> ScopeKind:
    assert isinstance(opener.stage, ContainerStage)
    return opener.stage.track_kind


def _scopes(
    run: Run, cut: Cut, kept: list[Finished], active: list[Visit], bypassed: Mapping[tuple[str, str], tuple[str, int]]
) -> dict[str, Scope]:
    """Those that the revision goes on in, holding only what the visits that stay have written."""
    going_on = {it.scope for it in (*active, *cut.starts)}
    scopes = {ROOT: Scope(id=ROOT, kind="flow", flow=ROOT, inputs=run.scopes[ROOT].inputs, closed=ROOT not in going_on)}
    for name in sorted(going_on):
        levels = list(cut.levels(name))
        for level in reversed(levels):
            scopes.setdefault(level.scope, _scope(level, scopes[level.opener.scope], level.scope not in going_on))
        for inner, level in enumerate(levels):
            for outer in [*(it.scope for it in levels[inner + 1 :]), ROOT] if is_detached(level.opener) else ():
                scopes[outer] = replace(scopes[outer], kept=True)

    steps: dict[str, dict[str, dict[str, Any]]] = {name: {} for name in scopes}
    variables: dict[str, dict[str, Any]] = {name: {} for name in scopes}
    last: dict[str, Finished] = {}

    def write(scope: str, stage: str, visits: int, **step: Any) -> None:
        readers = _readers(cut, scope)
        before = next((steps[it][stage]["visits"] for it in readers if stage in steps.get(it, {})), 0)
        for name in steps.keys() & readers:
            steps[name][stage] = {**step, "visits": before + visits}

    def enter(scope: str) -> None:
        for level in reversed(list(cut.levels(scope))):
            opener, kind = level.opener, _kind(level.opener)
            name, index = (level.scope, level.number) if kind == "pass" else (opener.id, 0)
            if starts_afresh(opener, kind, index) and name not in entered:
                entered.add(name)
                inner = _inner_stages(run, opener)
                for reader in steps.keys() & _readers(cut, opener.scope):
                    steps[reader] |= {stage: afresh(it) for stage, it in steps[reader].items() if stage in inner}

    ended: list[tuple[Visit, dict[str, Any]]]
    ended = [(it, {"status": it.cut_off_as}) for it in run.cancelled if cut.keeps(it) and not it.taken_back]
    ended += [(it, {"status": "running"}) for it in active]
    for done in kept:
        ended.append((done.visit, done.step))
        variables.get(flow_of(cut, done.visit.scope), {}).update(done.wrote)
        last[done.visit.scope] = done
    writes = [(it.number + 0.0, it.scope, it.stage.id, 1, step) for it, step in ended]
    writes += [(after + 0.5, scope, id, 0, {"status": "skipped"}) for (_, id), (scope, after) in bypassed.items()]
    entered = set[str]()
    for _, scope, stage, visits, step in sorted(writes, key=lambda it: it[0]):
        enter(scope)
        write(scope, stage, visits, **step)
    for start in cut.starts:
        enter(start.scope)
    for name, (seq, value) in run.amended_vars.items():
        if not any(done.seq > seq and name in done.wrote and not done.visit.workflow for done in kept):
            variables[ROOT][name] = value
    return {
        name: replace(it, steps=steps[name], vars=variables[name], last=last.get(name)) for name, it in scopes.items()
    }


def _inner_stages(run: Run, holder: Visit) -> frozenset[str]:
    """None if an amendment has since removed it."""
    try:
        return run.start.every_workflow()[holder.workflow].inner_stages(holder.stage.id)
    except KeyError:
        return frozenset()


def _scope(level: Level, outer: Scope, closed: bool) -> Scope:
    opener, kind = level.opener, _kind(level.opener)
    return Scope(
        id=level.scope,
        kind=kind,
        flow=level.scope if kind == "flow" else outer.flow,
        opener=opener.id,
        index=level.number,
        item=opener.items[level.number] if kind == "item" else None,
        detached=is_detached(opener),
        closed=closed,
        within=inside(opener, kind, level.number),
        name=opener.stage.called_workflow or "",
        inputs=opener.inputs,
    )


def flow_of(cut: Cut, scope: str) -> str:
    return next((it.scope for it in cut.levels(scope) if _kind(it.opener) == "flow"), ROOT)


def _readers(cut: Cut, scope: str) -> list[str]:
    """The scopes that a stage's result is written to, the innermost first."""
    found = []
    for level in cut.levels(scope):
        found.append(level.scope)
        if _kind(level.opener) in ("item", "flow"):
            return found
    return [*found, ROOT]


def reach_of(cut: Cut, scope: str) -> str:
    """The outermost scope within which expressions can read a stage of this one."""
    return _readers(cut, scope)[-1]

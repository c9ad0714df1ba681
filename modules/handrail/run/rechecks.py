"""Which checks of finished visits may have to run again: kept ones before `done`, and a branch's at its join.

A `tests` gate counts as a kept check, unless it expects `red`. Only a check that logged a checkpoint counts, so a dry
run and a log of 0.1.0 have none.
"""

import json
from collections.abc import Callable, Iterable
from itertools import takewhile
from math import inf
from typing import NamedTuple

from handrail.run.events import CheckOrigin
from handrail.run.frozen import replace
from handrail.run.rewind import Cut, is_detached
from handrail.run.state import ROOT, Finished, Pass, Run, Scope, Visit, is_within
from handrail.workflow.kinds import ContainerStage, GatedStage
from handrail.workflow.terms import Check, Tests

_TESTS = -1


class Recheck(NamedTuple):
    done: Finished
    number: int

    @property
    def check(self) -> Check:
        return self.done.visit.gated.checks[self.number]

    @property
    def tests(self) -> Tests | None:
        """The stage's `tests`, if that is what runs again, and not a check."""
        return self.done.visit.gated.tests if self.number == _TESTS else None

    @property
    def is_kept(self) -> bool:
        return self.number == _TESTS or self.check.keep

    @property
    def name(self) -> str:
        return f"the `tests` gate of stage {self.origin.stage}" if self.tests else f"the check `{self.check.run}`"

    @property
    def origin(self) -> CheckOrigin:
        return CheckOrigin(visit=self.done.visit.id, stage=self.done.visit.stage.id, number=self.number)

    def last_pass(self, run: Run) -> Pass:
        at = self.done.visit.at_gate
        ran = at.tests if self.tests else at.checks[self.number]
        own = ran.checkpoint if ran and at.outdated else self.done.checkpoint
        return run.rechecked.get((self.done.visit.id, self.number), Pass(own, self.done.visit.reached_gate))

    def passed_on(self, run: Run) -> str | None:
        """The checkpoint of the files for which it last passed."""
        return self.last_pass(run).checkpoint

    def in_own_scope(self, run: Run) -> tuple[Run, Visit]:
        """The run and the visit from which to work out the check's access. The visit's real scope may have closed."""
        visit = self.done.visit
        if not visit.workflow:
            return run, replace(visit, scope=ROOT)
        flow = Scope(id=visit.scope, kind="flow", flow=visit.scope, name=visit.workflow, inputs=self.done.inputs)
        return replace(run, scopes={**run.scopes, flow.id: flow}), visit


def may_keep_checks(run: Run) -> bool:
    """Unlike `kept_checks`, this takes no longer in a long run."""
    return run.has_checked and any(it.keeps_checks for it in run.start.every_workflow().values())


def kept_checks(run: Run, ending: Visit | None = None) -> list[Recheck]:
    """`ending` is a visit that has just passed its own checks, which replace those of its stage's earlier visits."""
    if not may_keep_checks(run):
        return []
    own = _identity(ending, run.flow(ending.scope).inputs) if ending else None
    latest = (it for it in _latest(run, run.history) if _identity(it.done.visit, it.done.inputs) != own)
    return _once_each([it for it in latest if it.is_kept], ending)


def join_checks(run: Run, holder: Visit) -> list[Recheck]:
    stage = holder.stage
    assert isinstance(stage, ContainerStage)
    if not run.has_checked or stage.detaches or not (stage.track_kind == "branch" or stage.is_concurrent):
        return []
    workflow = run.definition(holder.scope).workflow
    inner = map(workflow.stage, workflow.inner_stages(stage.id))
    if not any(it.called_workflow or {"checks", "tests"} & {*it.gates} for it in inner):
        return []
    # A visit that ended in this very tick may not have its event's number yet, but no agent's stage is among those.
    reported = (it for it in reversed(run.history) if isinstance(it.visit.stage, GatedStage) and it.status == "done")
    since = takewhile(lambda done: done.seq > holder.opened_seq, reported)
    return _latest(run, [done for done in since if f"/{holder.id}." in done.visit.scope][::-1])


def lost_tracks(run: Run) -> Callable[[str], bool]:
    """Tells whether a scope lies in a track that was cut off before its end, as a branch is that loses a join."""
    cut, closed = Cut(run), dict[str, set[int]]()

    def is_lost(scope: str) -> bool:
        for level in cut.levels(scope):
            if (opener := level.opener).id not in closed:
                closed[opener.id] = {number for number, _ in opener.results}
            goes_on = any(is_within(it.scope, level.scope) for it in run.active.values())
            if not (goes_on or is_detached(opener) or level.number in closed[opener.id]):
                return True
        return False

    return is_lost


def _latest(run: Run, finished: Iterable[Finished]) -> list[Recheck]:
    """Each stage's checks as its last visit passed them. A stage that was last passed by hand has none."""
    checked = [it for it in finished if {"checks", "tests"} & {*it.visit.stage.gates}]
    if not checked:
        return []
    is_lost, workflows = lost_tracks(run), run.start.every_workflow()
    stands = (it for it in checked if it.status == "done" and not (it.went_back or is_lost(it.visit.scope)))
    last = {_identity(it.visit, it.inputs): it for it in stands if it.visit.workflow in workflows}
    return [Recheck(it, number) for it in last.values() if it.checkpoint for number in _numbers(it)]


def _numbers(done: Finished) -> list[int]:
    at = done.visit.at_gate
    return [*range(len(at.checks)), *([_TESTS] if at.tests and at.tests.summary.expect != "red" else [])]


def _once_each(kept: list[Recheck], ending: Visit | None) -> list[Recheck]:
    """Of the `tests` gates that ask the same, only the last is kept."""
    gates = [(it.done.seq, it.done.visit) for it in kept if it.tests] + ([(inf, ending)] if ending else [])

    def is_replaced(it: Recheck) -> bool:
        own = it.done.visit.workflow, it.tests
        return any(seq > it.done.seq and (visit.workflow, visit.gated.tests) == own for seq, visit in gates)

    return [it for it in kept if not (it.tests and is_replaced(it))]


def _identity(visit: Visit, inputs: object) -> tuple[str, str]:
    """Visits that agree in this run the same commands with the same variables, as the items of a loop do."""
    return visit.place, json.dumps(inputs if visit.workflow else None, sort_keys=True, default=str)

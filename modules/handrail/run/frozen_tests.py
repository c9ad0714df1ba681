"""Which tests a `tests` gate must hold to, because an earlier gate has seen them fail or turn green."""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from handrail.run.events import TestsRan
from handrail.run.rechecks import Recheck, lost_tracks
from handrail.run.state import Run, Visit


class FrozenTests(NamedTuple):
    seq: int
    blob: str
    may_fail: bool
    """Their fix is still to come."""


class _Passed(NamedTuple):
    seq: int
    visit: Visit
    ran: TestsRan

    @property
    def is_red(self) -> bool:
        return self.ran.summary.expect == "red"


def frozen_tests(run: Run, visit: Visit, again: Recheck | None = None) -> Iterator[FrozenTests]:
    """For the visit's own gate, or the finished one that it judges `again`. Oldest first.

    A stage that comes back to its `red` gate before its tests have passed replaces them.
    """
    gates = [*_passed_gates(run, visit)]
    is_red = again is None and visit.gated.tests is not None and visit.gated.tests.expect == "red"
    for number, gate in enumerate(gates, 1):
        if gate.ran.frozen and again and gate.visit.id == again.done.visit.id:
            yield FrozenTests(gate.seq, gate.ran.frozen, False)
        if not (gate.ran.frozen and gate.is_red):
            continue
        later = [it.visit for it in takewhile(lambda it: it.is_red, gates[number:])]
        is_open = number + len(later) == len(gates)
        if all(it.track != gate.visit.track for it in (*later, *[visit] * (is_open and is_red))):
            yield FrozenTests(gate.seq, gate.ran.frozen, is_open and (is_red or again is not None))


def _passed_gates(run: Run, current: Visit) -> Iterator[_Passed]:
    is_lost = lost_tracks(run)
    finished = [(done.seq, done.visit) for done in run.history if done.status == "done"]
    for seq, visit in (*finished, (current.reached_gate, current)):
        if (at := visit.attempt) and at.tests and not (at.tests.summary.problem or is_lost(visit.scope)):
            yield _Passed(seq, visit, at.tests)

"""Which tests a `tests` gate must hold to, because an earlier gate has seen them fail or turn green."""

from collections.abc import Iterator
from typing import NamedTuple

from handrail.run.events import TestsRan
from handrail.run.rechecks import Recheck, lost_tracks
from handrail.run.state import Finished, Run, Visit


class FrozenTests(NamedTuple):
    seq: int
    blob: str
    may_fail: bool
    """Their fix is still to come."""


def frozen_tests(run: Run, visit: Visit, again: Recheck | None = None) -> Iterator[FrozenTests]:
    """For the visit's gate, which is judged `again` if the visit has finished. Oldest first.

    A stage that comes back to its `red` gate before its tests have passed replaces them.
    """
    assert visit.gated.tests
    gates, is_lost = [], lost_tracks(run)
    for done in run.history:
        if (ran := _passed(done)) and not is_lost(done.visit.scope):
            gates.append((done, ran))
    last_green = max((done.seq for done, ran in gates if ran.summary.expect != "red"), default=0)
    is_red = visit.gated.tests.expect == "red"
    for done, ran in gates:
        if not ran.frozen:
            continue
        if ran.summary.expect != "red":
            if again and done is again.done:
                yield FrozenTests(done.seq, ran.frozen, False)
            continue
        next_green = next((it.seq for it, own in gates if it.seq > done.seq and own.summary.expect != "red"), None)
        later = [it.visit for it, _ in gates if done.seq < it.seq < (next_green or float("inf"))]
        later += [visit] * (is_red and next_green is None)
        if all(it.track != done.visit.track for it in later):
            yield FrozenTests(done.seq, ran.frozen, done.seq > last_green and (is_red or again is not None))


def _passed(done: Finished) -> TestsRan | None:
    at = done.visit.attempt
    return at.tests if at and at.tests and done.status == "done" and not at.tests.summary.problem else None

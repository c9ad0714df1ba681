"""Compares the files with those that a gate's steps saw. `run/gate_files.py` decides what a difference undoes."""

import asyncio
from collections.abc import Collection
from itertools import chain, pairwise, takewhile

from handrail.gate.authors import Authors, authors_in
from handrail.run.events import Author
from handrail.run.gate_files import MAX_NAMES
from handrail.run.inputs import FilesDiffer
from handrail.run.state import Run, Visit, is_within
from handrail.stages.context import RunContext
from handrail.workflow.kinds import GatedStage
from handrail.workspace.entries import Change, shown
from handrail.workspace.steps import covering


async def look_for_changes(context: RunContext, now: str, signed: str | None = None) -> FilesDiffer | None:
    """How the files differ from those that the gate's steps saw. None if every step saw the checkpoint `now`.

    `signed` lists what the visit's own approval signs. Whoever changes one of those files voids it.
    """
    visit = context.visit
    seen = visit.attempt.seen if visit.attempt else ()
    if all(it == now for it in seen):
        return None
    spans = await asyncio.to_thread(lambda: [context.checkpoints.compare(*it) for it in pairwise((*seen, now))])
    # In this order, a call that ends meanwhile is among those in flight or has been recorded.
    in_flight, authors = await context.recorder.in_flight(), await authors_in(context, chain(*spans))
    blame = _Blame(context.run, visit, authors, in_flight)

    to_sign = {it.path for it in await asyncio.to_thread(context.checkpoints.changes, signed)} if signed else ()

    def author(change: Change, span: int) -> Author:
        if change.path in to_sign:
            return "other"
        return blame.author(change, is_first=not span) if authors.concerns(change) else "unrelated"

    found = await asyncio.to_thread(lambda: [(it.path, author(it, n)) for n, span in enumerate(spans) for it in span])
    paths = sorted({path for path, by in found if by != "output"} or {path for path, _ in found})
    by = tuple(sorted({by for _, by in found}))
    # One check may put back what another has changed, so only the difference across all of them counts here.
    overall = await asyncio.to_thread(context.checkpoints.compare, seen[0], now)
    rewritten = [shown(it.path) for it in overall if blame.is_by_own_check(it) and authors.is_work(it.path)]
    names = tuple(map(shown, paths[:MAX_NAMES]))
    return FilesDiffer(visit.id, by, names, len(paths), tuple(rewritten[:MAX_NAMES]), checkpoint=now)


class _Blame:
    def __init__(self, run: Run, visit: Visit, authors: Authors, in_flight: Collection[str] | None) -> None:
        self._visit, self._authors, self._in_flight = visit, authors, in_flight
        lately = takewhile(lambda done: done.seq > visit.opened_seq, reversed(run.history))
        others = (*run.active.values(), *(done.visit for done in lately))
        self._beside = {it.id for it in others if it.scope != visit.scope and f"/{visit.id}." not in it.scope}
        self._has_company = any(it.id in self._beside and not it.moved_by_rules for it in run.active.values())

    def author(self, change: Change, *, is_first: bool) -> Author:
        """`is_first`: it happened during the first step. What a later check creates, an earlier one has not seen."""
        at = self._visit.at_gate
        writes = self._authors.writes.of_change(change)
        by_own_check = self.is_by_own_check(change)
        if self._authors.is_output(change) and (is_first or change.old or not by_own_check):
            return "output"
        is_own_work = self._authors.has_written(change.path, self._is_own)
        if by_own_check:
            return "overlap" if is_own_work and (at.review or at.signed_by) else "check"
        is_in_flight = self._has_company and (self._in_flight is None or covering(self._in_flight, change.path))
        if is_in_flight or any(it.call.visit in self._beside for it in writes) or self._authors.is_cancellation(change):
            return "overlap" if is_own_work else "sibling"
        return "other"

    def is_by_own_check(self, change: Change) -> bool:
        return any(it.by_check and it.call.visit == self._visit.id for it in self._authors.writes.of_change(change))

    def _is_own(self, other: Visit) -> bool:
        """A stage that only judges stands for the work of its track."""
        visit = self._visit
        if isinstance(visit.stage, GatedStage):
            return (other.scope, other.place) == (visit.scope, visit.place)
        return other.id not in self._beside and is_within(other.scope, visit.scope)

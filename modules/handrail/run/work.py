"""Which finished visits bear on an active one. What runs beside it, in a branch that has not joined, does not."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import takewhile
from math import inf

from handrail.run.objections import asked_of
from handrail.run.state import ROOT, Finished, Run, Scope, Visit, is_gated, is_within


def every_visit(run: Run) -> list[Visit]:
    return [*(done.visit for done in run.history), *run.cancelled, *run.undone, *run.active.values()]


def earlier_work(run: Run, visit: Visit) -> list[Finished]:
    """Oldest first, without the stages that only steer."""
    return [done for done in _before(run, visit) if not done.visit.stage.only_steers][::-1]


def work_shown(run: Run, visit: Visit) -> list[Finished]:
    """The earlier work that a model is told of. In a `for_each` item, that leaves out the items of earlier loops."""
    if not items_around(run, visit):
        return earlier_work(run, visit)
    found = (done for done in _before(run, visit, other_items=False) if not done.visit.stage.only_steers)
    return list(found)[::-1]


def items_around(run: Run, visit: Visit) -> list[tuple[Scope, Visit]]:
    """Each `for_each` item that the visit lies in, with its loop's visit; the innermost first."""
    found = []
    while (scope := run.scopes.get(visit.scope)) and (opener := run.active.get(scope.opener or "")):
        if scope.kind == "item":
            found.append((scope, opener))
        visit = opener
    return found


@dataclass(frozen=True)
class Unreviewed:
    finished: list[Finished]
    """Oldest first. Of the stages that only steer, a final review gets the `end`, which has the result."""
    cancelled: list[Visit]
    """Those that had begun their work."""
    asked: list[str]
    """What people have asked of all these, and of the review itself."""


def unreviewed_work(run: Run, visit: Visit) -> Unreviewed:
    """Since the last `review` stage that passed on the way here; for a final review, all of its workflow's.

    In a `for_each` item it is that item's work alone.
    """
    item = next((it for it in run.around(visit.scope) if it.kind == "item"), None)
    since, reviewed = list[Finished](), 0
    for done in _before(run, visit, item.id if item else ROOT):
        passed = done.visit.stage.audits_work and done.status == "done"
        if passed and not visit.audit and is_within(visit.scope, done.visit.scope):
            reviewed = done.visit.opened_seq
            break
        since.append(done)
    since.reverse()
    bears, visits = _bears_on(run, visit, item.id if item else ROOT), [*(done.visit for done in since), visit]
    return Unreviewed(
        finished=[
            it for it in since if not it.visit.stage.only_steers or (visit.audit and it.visit.stage.ends_workflow)
        ],
        cancelled=[
            it for it in run.cancelled if (it.surveyed or it.effects) and it.opened_seq > reviewed and bears(it)
        ],
        asked=list(dict.fromkeys(words for it in visits for words in (*asked_of(run, it), *it.messages))),
    )


def standing_work(run: Run, visit: Visit) -> list[Finished]:
    """The earlier visits in its own workflow that no later one has replaced. Each pass and item of a loop stands."""
    seen = {(it.scope, it.stage.id) for it in run.active.values()}
    replaced: list[str] = []
    work = []
    for done in _before(run, visit):
        place = done.visit.scope, done.visit.stage.id
        if place in seen:
            replaced.append(f"/{done.visit.id}.")
        elif done.visit.workflow == visit.workflow and not any(step in done.visit.scope for step in replaced):
            work.append(done)
        seen.add(place)
    return work[::-1]


def with_earlier_tries(run: Run, visits: Collection[Visit]) -> list[tuple[Visit, float]]:
    """The visits, and those to the same stages since one last passed its gate; each with the event that it ended by.

    An amendment, feedback or a route with no gate ends a visit but leaves its files, so a review must cover it too.
    """
    start = min((_first_try_began(run, it) for it in visits), default=inf)
    finished = {done.visit.id: done for done in takewhile(lambda done: done.seq > start, reversed(run.history))}
    wanted = {it.id for it in visits}
    every = [*(done.visit for done in finished.values()), *run.cancelled, *run.undone, *run.active.values()]
    found, unsettled, next_on_thread = [], set(), dict[str, float]()
    for visit in sorted(every, key=lambda it: -it.number):
        done, work = finished.get(visit.id), visit.track
        if visit.id in wanted:
            unsettled.add(work)
        elif done and done.status == "done" and is_gated(visit.stage, done.report.route):
            unsettled.discard(work)
        if visit.id in wanted or (work in unsettled and visit.id not in run.active):
            found.append((visit, done.seq if done else next_on_thread.get(visit.thread, inf)))
        next_on_thread[visit.thread] = min(visit.calls_after, next_on_thread.get(visit.thread, inf))
    return found[::-1]


def _first_try_began(run: Run, visit: Visit) -> int:
    """An event before which no try at the visit's work ended: the start of its item, if that was never run before."""
    if run.start.parent or not (items := items_around(run, visit)):
        return 0
    item, loop = items[0]
    opener: Visit | None = loop
    while opener and not (opener.tries or opener.step_before["visits"]):
        if opener.parent is None:
            return item.opened_seq
        opener = run.active.get(opener.parent)
    return 0


def _before(run: Run, visit: Visit, within: str = ROOT, *, other_items: bool = True) -> Iterator[Finished]:
    """The latest first. It jumps over the other items of a list, so it takes as long in a list of any length."""
    bears, trail = _bears_on(run, visit, within), run.history
    items = items_around(run, visit)
    # A branch that nothing waits for may have finished a visit between any two items.
    may_jump = not run.scopes[ROOT].kept
    gaps = [(loop.opened_seq, item.opened_seq) for item, loop in items] if may_jump else []
    floor = run.scopes[within or run.flow(visit.scope).id].opened_seq
    while (done := next(reversed(trail), None)) and done.seq > floor:
        trail = trail.until(_after(next((start for start, end in gaps if start < done.seq < end), done.seq - 1)))
        if bears(done.visit) and (other_items or not _in_other_item(done.visit, visit)):
            yield done
            if done.visit.items and may_jump and not other_items:
                gaps.append((done.visit.opened_seq, done.seq))


def _in_other_item(other: Visit, visit: Visit) -> bool:
    return other.item is not None and visit.within[: len(other.within)] != other.within


def _after(seq: int) -> Callable[[Finished], bool]:
    return lambda done: done.seq > seq


def _bears_on(run: Run, visit: Visit, within: str) -> Callable[[Visit], bool]:
    flow = within or run.flow(visit.scope).id
    forks = {it.opener: it for it in run.around(visit.scope) if it.kind in ("branch", "item")}

    def bears(other: Visit) -> bool:
        scope = other.scope
        beside = any(f"/{name}." in scope and not is_within(scope, own.id) for name, own in forks.items())
        return is_within(scope, flow) and not beside

    return bears

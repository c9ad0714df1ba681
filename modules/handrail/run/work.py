"""Which finished visits bear on an active one. What runs beside it, in a branch that has not joined, does not."""

from collections.abc import Iterator

from handrail.run.state import Finished, Run, Visit, is_within

_BOOKKEEPING = ("switch", "set", "wait", "parallel", "loop", "end")


def earlier_work(run: Run, visit: Visit) -> list[Finished]:
    """Oldest first, without the stages that only steer."""
    return [done for done in _before(run, visit) if done.visit.stage.kind not in _BOOKKEEPING][::-1]


def unreviewed_work(run: Run, visit: Visit) -> list[Finished]:
    """Since the last `review` stage that passed on the way here; for a final review, all of its workflow's."""
    work = []
    for done in _before(run, visit):
        passed = done.visit.stage.kind == "review" and done.status == "done"
        if passed and not visit.audit and is_within(visit.scope, done.visit.scope):
            break
        if done.visit.stage.kind not in _BOOKKEEPING:
            work.append(done)
    return work[::-1]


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


def _before(run: Run, visit: Visit) -> Iterator[Finished]:
    """The latest first."""
    flow = run.flow(visit.scope).id
    forks = {it.opener: it for it in run.around(visit.scope) if it.kind in ("branch", "item")}
    for done in reversed(run.history):
        scope = done.visit.scope
        beside = any(f"/{name}." in scope and not is_within(scope, own.id) for name, own in forks.items())
        if is_within(scope, flow) and not beside:
            yield done

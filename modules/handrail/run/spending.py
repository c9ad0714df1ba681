"""The part of the fold that counts what called workflows spend, since each has a budget beside the run's."""

from collections.abc import Mapping

from handrail.base.events import ModelUsed
from handrail.run.state import Run, Scope, Spent, Visit, is_within


def charged(calls: Mapping[str, Spent], scope: str, more: Spent) -> Mapping[str, Spent]:
    """What is spent in a scope counts for every call that the scope lies in."""
    return {
        call: Spent(it.steps + more.steps, it.usage + more.usage, it.seconds) if is_within(scope, call) else it
        for call, it in calls.items()
    }


def charged_for(run: Run, used: ModelUsed) -> Mapping[str, Spent]:
    """A model's use counts for the visit whose agent or reviewer it was."""
    visit = next((it for it in run.active.values() if used.thread in (it.thread, it.review_thread)), None)
    return charged(run.calls, visit.scope, Spent(usage=used.usage)) if visit else run.calls


def renewed(run: Run) -> Mapping[str, Spent]:
    """A fresh allowance for each call. The visits that are active count as its first steps."""
    calls = (name for name, scope in run.scopes.items() if scope.name)
    fresh = {call: Spent(steps=sum(is_within(it.scope, call) for it in run.active.values())) for call in calls}
    return still_running(fresh, run.scopes, run.active)


def still_running(
    calls: Mapping[str, Spent], scopes: Mapping[str, Scope], active: Mapping[str, Visit]
) -> Mapping[str, Spent]:
    """A call that has returned is held to its budget for as long as a branch that it detached goes on."""

    def is_running(call: Scope) -> bool:
        if call.opener in active and not call.closed:
            return True
        return any(it.detached and not it.closed and is_within(it.id, call.id) for it in scopes.values())

    return {name: it for name, it in calls.items() if name in scopes and is_running(scopes[name])}

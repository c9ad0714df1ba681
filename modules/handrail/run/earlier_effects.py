"""The part of the fold that remembers effects which the run could come back to and repeat.

A workflow that goes round a loop or a cycle of routes means to repeat its effects. A run that is sent back or restarted
does not, so the effects behind it are noted here, and a person decides when one of their stages is reached again.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile

from handrail.run.frozen import replace
from handrail.run.state import EarlierEffect, Finished, Run, Visit, is_within
from handrail.workflow.kinds import EffectStage

Noted = Mapping[str, tuple[EarlierEffect, ...]]


def earlier_effect(run: Run, visit: Visit) -> EarlierEffect | None:
    """The noted effect that this visit would repeat."""
    noted = run.earlier_effects
    found = next((noted[name][0] for name in _names(visit) if name in noted), None) if noted else None
    return found or next(_in_other_start_of_branch(run, visit), None)


def _in_other_start_of_branch(run: Run, visit: Visit) -> Iterator[EarlierEffect]:
    """Going back has started a detached branch again while it still ran. Either start may reach the effect first."""
    for branch, track in run.left_running.items():
        if is_within(visit.scope, track):
            finished = ((it.visit, it.report.output) for it in run.history)
            for other, output in (*finished, *((it, None) for it in (*run.cancelled, *run.active.values()))):
                is_apart = is_within(other.scope, branch) != is_within(visit.scope, branch)
                if is_apart and other.track == visit.track and (effect := other.as_earlier_effect(output)):
                    yield effect


def after_sending_back(run: Run, visit: Visit) -> Run:
    """Notes the effects of the visit's track, since it began or was last sent back."""

    def is_since(done: Finished) -> bool:
        return done.seq > began and not (done.visit.scope == visit.scope and done.sent_back)

    began = run.scopes[visit.scope].opened_seq
    behind = [it for it in takewhile(is_since, reversed(run.history)) if is_within(it.visit.scope, visit.scope)]
    since = min((it.visit.number for it in behind), default=visit.number)
    cancelled = (it for it in run.cancelled if it.number > since and is_within(it.scope, visit.scope))
    noted = _noting(run.earlier_effects, reversed(behind), (it for it in cancelled if not it.taken_back))
    branches = (it.id for it in run.scopes.values() if it.detached and not it.closed and it.id != visit.scope)
    left = {branch: visit.scope for branch in branches if is_within(branch, visit.scope)}
    return replace(run, earlier_effects=noted, left_running={**run.left_running, **left})


def after_taking_back(run: Run, visit: Visit) -> Noted:
    """An amendment starts the visit over."""
    return _noting(run.earlier_effects, others=[visit])


def after_finishing(run: Run, visit: Visit) -> Noted:
    """The visit has repeated, or taken the result of, the first effect that was noted for it."""
    rest = {name: run.earlier_effects[name][1:] for name in _names(visit) if name in run.earlier_effects}
    return {name: it for name, it in {**run.earlier_effects, **rest}.items() if it} if rest else run.earlier_effects


def after_restart(run: Run, old: Run) -> Run:
    """`run` has just begun, and takes over all that `old` did and had noted."""
    latest = takewhile(lambda it: not (it.sent_back and not it.visit.scope), reversed(old.history))
    others = [*old.undone, *old.cancelled, *old.active.values()]
    noted = _noting(old.earlier_effects, reversed(list(latest)), others)
    return replace(run, earlier_effects=noted, unknown_outcomes=old.unknown_outcomes)


def outcome_names(run: Run, visit: Visit) -> tuple[str, ...]:
    """A visit that shares one of these would repeat the effect. None where that is safe, or a stored key guards it.

    The first is for its own item and call. The second is for the next visit with the same data, wherever that is.
    """
    stage = visit.stage
    if not isinstance(stage, EffectStage) or stage.idempotent or stage.idempotency_key:
        return ()
    data = [visit.place, visit.values, run.flow(visit.scope).inputs]
    return json.dumps([visit.within, *data], sort_keys=True), json.dumps(data, sort_keys=True)


def _noting(noted: Noted, finished: Iterable[Finished] = (), others: Iterable[Visit] = ()) -> Noted:
    more: dict[str, list[EarlierEffect]] = {}
    for visit, output in (*((it.visit, it.report.output) for it in finished), *((it, None) for it in others)):
        if (effect := visit.as_earlier_effect(output)) and not visit.effect_stage.idempotent:
            for name in _names(visit):
                more.setdefault(name, []).append(effect)
    return {**noted, **{name: (*noted.get(name, ()), *effects) for name, effects in more.items()}}


def _names(visit: Visit) -> tuple[str, str]:
    """A list may have changed by the time it is gone through again, so an item counts by its value and by its index."""
    data = [visit.place, visit.values, visit.item and visit.item[1]]
    return json.dumps(data, sort_keys=True), json.dumps(visit.track)

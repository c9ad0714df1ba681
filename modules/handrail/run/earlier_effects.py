"""The part of the fold that remembers effects which the run could come back to and repeat.

A workflow that goes round a loop or a cycle of routes means to repeat its effects. A run that is sent back or restarted
does not, so the effects behind it are noted here, and a person decides when one of their stages is reached again.
"""

import json
from collections.abc import Iterable, Mapping
from itertools import takewhile

from handrail.run.frozen import replace
from handrail.run.state import EarlierEffect, Finished, Run, Visit, is_within
from handrail.workflow.kinds import EffectStage

Noted = Mapping[str, tuple[EarlierEffect, ...]]


def earlier_effect(run: Run, visit: Visit) -> EarlierEffect | None:
    """The noted effect that this visit would repeat."""
    noted = run.earlier_effects
    return next((noted[name][0] for name in _names(visit) if name in noted), None) if noted else None


def after_sending_back(run: Run, visit: Visit) -> Noted:
    """Notes the effects of the visit's track, since it began or was last sent back."""

    def is_since(done: Finished) -> bool:
        return done.seq > began and not (done.visit.scope == visit.scope and done.sent_back)

    began = run.scopes[visit.scope].opened_seq
    behind = [it for it in takewhile(is_since, reversed(run.history)) if is_within(it.visit.scope, visit.scope)]
    return _noting(run.earlier_effects, reversed(behind))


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


def outcome_name(run: Run, visit: Visit) -> str:
    """The same for visits that would repeat one effect. Empty where that is safe, or where a stored key guards it."""
    stage = visit.stage
    if not isinstance(stage, EffectStage) or stage.idempotent or stage.idempotency_key:
        return ""
    return json.dumps([visit.place, visit.values, run.flow(visit.scope).inputs], sort_keys=True)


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

"""The rules of a `command` or `tool` stage: when its effect may start, and what ends its visit."""

from handrail.run import events as e
from handrail.run import inputs as i
from handrail.run.data import holds
from handrail.run.earlier_effects import earlier_effect
from handrail.run.moves import Moves
from handrail.run.refusal import Refusal, wrong_phase
from handrail.run.state import EarlierEffect, Run, Visit


def would_repeat(run: Run, visit: Visit, key: str) -> EarlierEffect | None:
    """The effect that starting this one could repeat, unless that is safe. Another key means another effect."""
    stage = visit.effect_stage
    earlier = None if stage.idempotent else visit.as_earlier_effect() or earlier_effect(run, visit)
    return earlier if earlier and (earlier.key == key or not stage.idempotency_key) else None


def needs_confirming(run: Run, visit: Visit) -> bool:
    confirm = visit.effect_stage.confirm
    return bool(confirm and holds(run, visit.scope, confirm))


def start(moves: Moves, visit: Visit, given: i.EffectStart) -> None:
    run = moves.run
    repeats = not given.repeatable and would_repeat(run, visit, given.key)
    if not given.allowed and (repeats or needs_confirming(run, visit)):
        raise Refusal("gate_shut", f"Stage {visit.stage.id} may run only if a person says so, and nobody has.")
    moves.add(e.EffectStarted(**run.where(visit), arguments=dict(given.arguments), key=given.key))


def take_result(moves: Moves, visit: Visit, given: i.Result) -> None:
    if visit.effect is None:
        raise wrong_phase(visit, given, "has started nothing")
    moves.done(visit, given.summary, given.output)


def reuse(moves: Moves, visit: Visit, given: i.Reuse) -> None:
    moves.add(e.EffectReused(**moves.run.where(visit), key=given.key, earlier=given.earlier))
    moves.done(visit, given.summary, given.output)


def take_refusal(moves: Moves, visit: Visit, given: i.Answer) -> None:
    """A person's no to `confirm` stops the run. Their yes comes as part of an `EffectStart`."""
    if given.approve or not visit.effect_stage.confirm:
        raise wrong_phase(visit, given, "waits for its effect")
    moves.send_back(visit, "person", given.with_text(f"Refused by {given.by}"), None)

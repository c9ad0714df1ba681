"""The rules of a `command` or `tool` stage: when its effect may start, and what ends its visit."""

from handrail.run import events as e
from handrail.run import inputs as i
from handrail.run.data import holds
from handrail.run.moves import Moves
from handrail.run.refusal import Refusal
from handrail.run.state import Run, Visit


def would_repeat(visit: Visit) -> bool:
    """Whether starting the effect could repeat one that is not safe to repeat."""
    return not visit.effect_stage.idempotent and (visit.effect_open or bool(visit.effects and visit.errors))


def needs_confirming(run: Run, visit: Visit) -> bool:
    confirm = visit.effect_stage.confirm
    return bool(confirm and holds(run, visit.scope, confirm))


def start(moves: Moves, visit: Visit, given: i.EffectStart) -> None:
    run = moves.run
    if not given.allowed and ((would_repeat(visit) and not given.repeatable) or needs_confirming(run, visit)):
        raise Refusal("gate_shut", f"Stage {visit.stage.id} may run only if a person says so, and nobody has.")
    moves.add(e.EffectStarted(**run.where(visit), arguments=dict(given.arguments), key=given.key))


def take_result(moves: Moves, visit: Visit, given: i.Result) -> None:
    if visit.effect is None:
        message = f"Stage {visit.stage.id} can't take {given.what}: it is {visit.phase.name}, and has started nothing."
        raise Refusal("wrong_phase", message)
    moves.done(visit, given.summary, given.output)


def reuse(moves: Moves, visit: Visit, given: i.Reuse) -> None:
    moves.add(e.EffectReused(**moves.run.where(visit), key=given.key, earlier=given.earlier))
    moves.done(visit, given.summary, given.output)


def take_refusal(moves: Moves, visit: Visit, given: i.Answer) -> None:
    """A person's no to `confirm` stops the run. Their yes comes as part of an `EffectStart`."""
    if given.approve or not visit.effect_stage.confirm:
        message = f"Stage {visit.stage.id} can't take {given.what}: it is {visit.phase.name}, and waits for its effect."
        raise Refusal("wrong_phase", message)
    moves.send_back(visit, "person", given.with_text(f"Refused by {given.by}"), None)

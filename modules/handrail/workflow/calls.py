"""How `workflow` stages fit the workflows that they run. Only the start of a run has them all in view."""

from collections.abc import Mapping

from handrail.base.errors import UsageError
from handrail.workflow.graph import spread
from handrail.workflow.hints import code, listing
from handrail.workflow.kinds import LoopStage, ParallelStage, SomeStage, WorkflowStage
from handrail.workflow.schema import Workflow


def check_calls(caller: Workflow, called: Mapping[str, Workflow]) -> None:
    """`called` has every workflow that `caller` runs, at any depth. Raises `UsageError`."""
    calls = [stage for stage in caller.stages if isinstance(stage, WorkflowStage)]
    if not calls:
        return
    runs = {name: {it.workflow for it in each.stages if isinstance(it, WorkflowStage)} for name, each in called.items()}
    forks = [stage for stage in caller.stages if isinstance(stage, ParallelStage | LoopStage) and stage.is_concurrent]
    firsts = [first for fork in forks for first in _inner(fork)]
    beside = spread(firsts, {stage.id: _links(stage) for stage in caller.stages})
    for stage in calls:
        where, inputs = f"Stage {stage.id} of {caller.name}", called[stage.workflow].inputs
        if unknown := [name for name in stage.with_ if name not in (*inputs, "task")]:
            raise UsageError(f"{where} gives {listing(unknown)}, which {code(stage.workflow)} has no input for.")
        if missing := [name for name, field in inputs.items() if field.required and name not in stage.with_]:
            raise UsageError(f"{where} must give {listing(missing)} to {code(stage.workflow)}, under `with`.")
        if stage.id in beside and any("chat" in called[name].kinds for name in spread([stage.workflow], runs)):
            raise UsageError(
                f"{where} runs beside other stages, and {code(stage.workflow)} has chat stages. There is only one "
                "chat: give them `kind: agent`."
            )


def _inner(stage: SomeStage) -> tuple[str, ...]:
    return stage.branches if isinstance(stage, ParallelStage) else (stage.body,) if isinstance(stage, LoopStage) else ()


def _links(stage: SomeStage) -> set[str]:
    others = (getattr(stage, "reject_to", None), getattr(stage, "error_route", None))
    return {*stage.exits, *_inner(stage), *filter(None, others)}

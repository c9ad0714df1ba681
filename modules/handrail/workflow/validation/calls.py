"""How `workflow` stages fit the workflows that they run. Only the start of a run has them all in view."""

from collections.abc import Mapping

from handrail.base.errors import UsageError
from handrail.workflow.graph import spread
from handrail.workflow.hints import code, listing
from handrail.workflow.kinds import LoopStage, ParallelStage, WorkflowStage
from handrail.workflow.overview import first_inside, successors
from handrail.workflow.schema import Workflow
from handrail.workflow.validation.tracks import is_guard


def check_calls(caller: Workflow, called: Mapping[str, Workflow]) -> None:
    """`called` has every workflow that `caller` runs, at any depth. Raises `UsageError`."""
    calls = [stage for stage in caller.stages if isinstance(stage, WorkflowStage)]
    if not calls:
        return
    runs = {name: {it.workflow for it in each.stages if isinstance(it, WorkflowStage)} for name, each in called.items()}
    forks = [stage for stage in caller.stages if isinstance(stage, ParallelStage | LoopStage) and stage.is_concurrent]
    firsts = [first for fork in forks for first in first_inside(fork)]
    links = successors(caller)
    beside = spread(firsts, links)
    _check_guards(caller, called, links, runs)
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


def _check_guards(
    caller: Workflow, called: Mapping[str, Workflow], links: Mapping[str, set[str]], runs: Mapping[str, set[str]]
) -> None:
    for stage in caller.stages:
        if not (isinstance(stage, WorkflowStage | ParallelStage | LoopStage) and stage.goes_on_after_error):
            continue
        if isinstance(stage, ParallelStage) and stage.join == "none":
            continue
        within = (stage, *map(caller.stage, spread(first_inside(stage), links)))
        for name in sorted(spread([it.workflow for it in within if isinstance(it, WorkflowStage)], runs)):
            if guard := next(filter(is_guard, called[name].stages), None):
                raise UsageError(
                    f"Stage {stage.id} of {caller.name} would go on even if {code(guard.id)} of {code(name)} gave no "
                    "answer, so a timeout would approve. Make its `on_error` `fail`, or `goto:` a stage that deals "
                    "with it."
                )

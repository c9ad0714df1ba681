"""The stages that run others: `parallel`, `loop` and `workflow`. Each makes its next move, if it has one."""

from handrail.run.data import holds
from handrail.run.moves import Moves
from handrail.run.state import Visit, is_within
from handrail.workflow.fields import FieldError, check_values
from handrail.workflow.kinds import LoopStage, ParallelStage, WorkflowStage

MAX_DEPTH = 8


def parallel(moves: Moves, visit: Visit, stage: ParallelStage) -> None:
    branches = stage.branches
    if stage.join == "none":
        for entry in branches[visit.opened :]:
            moves.open_scope(visit, "branch", entry, detached=True)
        moves.done(visit, f"Started {', '.join(branches)}.")
        return
    needed = len(branches) if stage.join == "all" else 1 if stage.join == "any" else stage.join
    if len(visit.results) >= needed:
        outputs = {branches[index]: output for index, output in sorted(visit.results, key=lambda it: it[0])}
        moves.done(visit, f"Joined {', '.join(outputs)}.", {"branches": outputs})
    else:
        _keep_busy(moves, visit, len(branches), needed, stage.max_concurrency or len(branches))


def loop(moves: Moves, visit: Visit, stage: LoopStage) -> None:
    if stage.for_each:
        _for_each(moves, visit, stage)
    elif inner := moves.run.children(visit):
        _fail_with(moves, visit, inner)
    elif visit.opened and stage.until and holds(moves.run, visit.scope, stage.until, loop_count=visit.opened):
        last = next(reversed(visit.results), (0, {}))[1]
        moves.done(visit, f"Its condition held after pass {visit.opened}.", {"passes": visit.opened, "last": last})
    elif visit.opened - visit.opened_before >= stage.max_loops:
        moves.fail(visit, f"`{stage.until}` did not hold within `max_loops` ({stage.max_loops}).")
    else:
        moves.open_scope(visit, "pass", stage.body)


def workflow(moves: Moves, visit: Visit, stage: WorkflowStage) -> None:
    run = moves.run
    if inner := run.children(visit):
        _fail_with(moves, visit, inner)
    elif visit.opened:
        moves.done(visit, f"{stage.workflow} is done.", next(reversed(visit.results), (0, {}))[1])
    elif sum(it.kind == "flow" and is_within(visit.scope, it.id) for it in run.scopes.values()) > MAX_DEPTH:
        moves.fail(visit, f"Workflows may be nested at most {MAX_DEPTH} deep.", retry=False)
    else:
        called, values = run.start.workflows[stage.workflow].workflow, dict(visit.values)
        task = {"task": str(values.pop("task"))} if "task" in values else {}
        try:
            inputs = check_values(called.inputs, values) | task
        except FieldError as error:
            moves.fail(visit, f"The inputs of {stage.workflow} do not fit. {error}", retry=False)
        else:
            moves.open_scope(visit, "flow", called.entry, workflow=stage.workflow, inputs=inputs)


def _for_each(moves: Moves, visit: Visit, stage: LoopStage) -> None:
    count = len(visit.items)
    if len(visit.results) == count:
        results = [output for _, output in sorted(visit.results, key=lambda it: it[0])]
        moves.done(visit, f"Done for each item ({count}).", {"results": results})
    else:
        _keep_busy(moves, visit, count, count, stage.max_concurrency)


def _keep_busy(moves: Moves, visit: Visit, count: int, needed: int, width: int) -> None:
    """Start more tracks while there is room. Once too many have failed, let those that are running finish."""
    run, stage = moves.run, visit.stage
    inner = run.children(visit)
    failed = sum(1 for child in inner if child.error)
    if len(visit.results) + len(inner) - failed + count - visit.opened < needed:
        _fail_with(moves, visit, inner)
        return
    # The budget is looked at between moves, so one move must not go far past it.
    room = min(width - (len(inner) - failed), run.steps_left + 1)
    for index in range(visit.opened, min(count, visit.opened + room)):
        if isinstance(stage, ParallelStage):
            moves.open_scope(visit, "branch", stage.branches[index])
        elif isinstance(stage, LoopStage):
            moves.open_scope(visit, "item", stage.body)


def _fail_with(moves: Moves, visit: Visit, inner: list[Visit]) -> None:
    if inner and all(child.error for child in inner):
        moves.fail(visit, f"Stage {inner[0].stage.id} failed: {inner[0].error}")
    elif not inner:
        moves.fail(visit, "It has too few branches to meet its `join`.", retry=False)

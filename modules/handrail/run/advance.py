"""The moves that need nothing but the state and its clock: `switch`, `set`, `wait`, `end`, containers and deadlines."""

from handrail.run import containers, limits
from handrail.run import events as e
from handrail.run.data import holds, values_of
from handrail.run.moves import Moves
from handrail.run.state import CONTAINERS, ROOT, Run, Visit
from handrail.workflow import kinds as k
from handrail.workflow.expressions import ExpressionError

_FACTS_PER_COMMIT = 300
"""Such moves have no effect outside the log, so many may share a commit. A stop is heard between commits."""


def advance(run: Run, seq: int = 0) -> Moves:
    """Some of the moves that can be made at the run's `clock`; none if there are none."""
    moves, before = Moves(run, seq), -1
    while before < len(moves.facts) < _FACTS_PER_COMMIT:
        before, timers_at = len(moves.facts), _timers_at(moves.run)
        for name in reversed(list(moves.run.active)):
            if not moves.run.live:
                return moves
            if (visit := moves.run.active.get(name)) and not (visit.error or visit.is_chat):
                if spent := limits.spent_budget(moves.run):
                    return moves if _is_winding_down(moves.run) else moves.stop("budget", spent)
                _try_move(moves, visit, timers_at)
        if len(moves.facts) == before and moves.run.live:
            _end_hopeless_wait(moves)
    return moves


def deadline(run: Run, visit: Visit) -> float | None:
    """When a visit that no task works on has something to do. A task keeps its own time."""
    stage, times = visit.stage, []
    if isinstance(stage, k.WaitStage) and stage.seconds is not None:
        times.append(stage.seconds)
    unanswered = isinstance(stage, k.HumanStage) and visit.id in run.waits.values()
    if isinstance(stage, k.EngineStage) and stage.timeout and (unanswered or isinstance(stage, _WATCHED)):
        times.append(stage.timeout)
    return visit.since + min(times) if times and not visit.error else None


def next_deadline(run: Run) -> float | None:
    return min((due for visit in run.active.values() if (due := deadline(run, visit)) is not None), default=None)


def case_taken(run: Run, visit: Visit, stage: k.SwitchStage) -> k.Case | None:
    return next((case for case in stage.cases if holds(run, visit.scope, case.if_)), None)


_WATCHED = (k.WaitStage, *CONTAINERS)


def _timers_at(run: Run) -> float:
    """Timers that have all fallen due, as after downtime, end one by one in the order in which they would have."""
    due = next_deadline(run)
    return run.clock if due is None else min(due, run.clock)


def _is_winding_down(run: Run) -> bool:
    """Out of visits, with effects at work that a stop would leave in doubt. No time limit is put off for them."""
    visits, seconds, now = run.active.values(), run.workflow.budget.seconds, run.clock
    return (
        run.steps_left < 0
        and any(it.effect_open and not (it.error or it.since > now or it.id in run.waits.values()) for it in visits)
        and all((due := deadline(run, it)) is None or due > now for it in visits)
        and (seconds is None or limits.seconds_used(run) < seconds)
    )


def _try_move(moves: Moves, visit: Visit, timers_at: float) -> None:
    if visit.fault:
        moves.fail(visit, visit.fault, retry=False)
    elif not visit.ready:
        moves.cancel(visit).arrive(visit.scope, visit.stage.id)
    elif not (visit.errors and visit.since > moves.run.clock):
        try:
            _move(moves, visit, timers_at)
        except ExpressionError as error:
            moves.fail(visit, str(error), retry=False)


def _move(moves: Moves, visit: Visit, timers_at: float) -> None:
    run, stage, before = moves.run, visit.stage, len(moves.facts)
    match stage:
        case k.SetStage():
            moves.done(visit, f"Set {', '.join(stage.vars)}.", variables=values_of(run, visit.scope, stage.vars))
        case k.SwitchStage():
            case = case_taken(run, visit, stage)
            summary = f"`{case.if_}` is true." if case else "No case is true."
            moves.leave(visit, e.Report(summary=summary, route=case.to if case else stage.default))
        case k.LoopStage():
            containers.loop(moves, visit, stage)
        case k.ParallelStage():
            containers.parallel(moves, visit, stage)
        case k.WorkflowStage():
            containers.workflow(moves, visit, stage)
        case k.EndStage():
            _end(moves, visit, stage)
        case k.WaitStage(until=str(until)) if holds(run, visit.scope, until):
            moves.done(visit, f"`{until}` is true.")
        case k.WaitStage(seconds=float(seconds)) if timers_at >= visit.since + seconds:
            moves.done(visit, f"Waited {seconds:g} s.")
    due = deadline(run, visit) if len(moves.facts) == before else None
    if due is not None and timers_at >= due and isinstance(stage, k.EngineStage):
        what = "Nobody answered" if isinstance(stage, k.HumanStage) else "It did not finish"
        moves.fail(visit, f"{what} within its `timeout` of {stage.timeout:g} s.")


def _end(moves: Moves, visit: Visit, stage: k.EndStage) -> None:
    if stage.status == "done":
        moves.end_workflow(visit, e.Report(summary="The end.", output=dict(visit.values)))
        return
    detail = f"The workflow ends in failure at {stage.name}."
    run, flow = moves.run, moves.run.flow(visit.scope)
    errored = e.StageErrored(**run.where(visit), detail=detail)
    if flow.id == ROOT:
        moves.add(errored).stop("error", detail)
    elif (caller := run.active.get(flow.opener or "")) and visit.id in (it.id for it in run.descendants(caller)):
        moves.add(errored).fail(caller, f"Stage {stage.id} failed: {detail}")
    else:
        moves.fail(visit, detail, retry=False)


def _end_hopeless_wait(moves: Moves) -> None:
    """With only `until` waits left, nothing can change what they read."""
    waiting, now = None, moves.run.clock
    for visit in moves.run.active.values():
        stage = visit.stage
        if isinstance(stage, k.WaitStage) and stage.until and not visit.error and visit.since <= now:
            waiting = visit
        elif not (visit.error or (isinstance(stage, CONTAINERS) and visit.since <= now)):
            return
    if waiting and isinstance(waiting.stage, k.WaitStage):
        moves.fail(waiting, f"Nothing is left that could make `{waiting.stage.until}` true.", retry=False)

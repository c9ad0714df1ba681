"""The moves that need nothing but the state and its clock: the steps of each `RuleStage`, and deadlines."""

from collections.abc import Mapping, Sequence
from typing import Any

from handrail.run import events as e
from handrail.run import inputs as i
from handrail.run import limits
from handrail.run.data import holds, values_of
from handrail.run.gate import next_recheck
from handrail.run.gate_files import require_seen
from handrail.run.moves import Moves
from handrail.run.refusal import Refusal
from handrail.run.state import ROOT, Run, Visit, is_within
from handrail.workflow.expressions import ExpressionError
from handrail.workflow.fields import FieldSpec
from handrail.workflow.kinds import ContainerStage, EngineStage, RuleStage
from handrail.workflow.kinds.steps import Call, Done, End, Fail, Move, Open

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
    stage = visit.stage
    if not isinstance(stage, EngineStage) or visit.error:
        return None
    wakes, covers = stage.wakes_after if isinstance(stage, RuleStage) else None, stage.timeout_covers
    if stage.timeout and (covers == "visit" or (covers == "answer" and visit.id in run.waits.values())):
        wakes = stage.timeout if wakes is None else min(wakes, stage.timeout)
    return None if wakes is None else visit.since + wakes


def next_deadline(run: Run) -> float | None:
    return min((due for visit in run.active.values() if (due := deadline(run, visit)) is not None), default=None)


def next_moves(run: Run, visit: Visit, now: float) -> list[Move]:
    """What the visit's kind would do at that time. Raises `ExpressionError`."""
    return list(visit.stage.step(_View(run, visit, now))) if isinstance(visit.stage, RuleStage) else []


class _View:
    """The `VisitView` that a kind gets of one of its visits."""

    def __init__(self, run: Run, visit: Visit, now: float) -> None:
        self._run, self._visit, self._now = run, visit, now
        self.values, self.opened, self.opened_before = visit.values, visit.opened, visit.opened_before
        self.items: Sequence[Any] = visit.items
        self.finished = len(visit.results)

    def outputs(self) -> dict[int, dict[str, Any]]:
        return dict(sorted(self._visit.results, key=lambda result: result[0]))

    def holds(self, expression: str, loop_count: int | None = None) -> bool:
        return holds(self._run, self._visit.scope, expression, loop_count=loop_count)

    def evaluate(self, expressions: Mapping[str, str]) -> dict[str, Any]:
        return values_of(self._run, self._visit.scope, expressions)

    def has_waited(self, seconds: float) -> bool:
        return self._now >= self._visit.since + seconds

    def open_tracks(self) -> list[tuple[str, str | None]]:
        return [(child.stage.id, child.error) for child in self._run.children(self._visit)]

    def visits_left(self) -> int:
        return self._run.steps_left

    def call_depth(self) -> int:
        return sum(it.kind == "flow" and is_within(self._visit.scope, it.id) for it in self._run.scopes.values())

    def inputs_of(self, workflow: str) -> Mapping[str, FieldSpec]:
        return self._run.start.workflows[workflow].workflow.inputs


def _timers_at(run: Run) -> float:
    """Timers that have all fallen due, as after downtime, end one by one in the order in which they would have."""
    due = next_deadline(run)
    return run.clock if due is None else min(due, run.clock)


def _is_winding_down(run: Run) -> bool:
    """Out of visits, with effects at work that a stop would leave in doubt. No time limit is put off for them."""
    visits, seconds, now = run.active.values(), limits.seconds_left(run), run.clock
    return (
        run.steps_left < 0
        and any(it.effect_open and not (it.error or it.since > now or it.id in run.waits.values()) for it in visits)
        and all((due := deadline(run, it)) is None or due > now for it in visits)
        and (seconds is None or seconds > 0)
    )


def _try_move(moves: Moves, visit: Visit, timers_at: float) -> None:
    if visit.fault:
        moves.fail(visit, visit.fault, retry=False)
    elif not visit.ready:
        moves.cancel(visit).arrive(visit.scope, visit.stage.id)
    elif not (visit.failures and visit.since > moves.run.clock):
        try:
            _move(moves, visit, timers_at)
        except ExpressionError as error:
            moves.fail(visit, str(error), retry=False)


def _move(moves: Moves, visit: Visit, timers_at: float) -> None:
    run, stage = moves.run, visit.stage
    for move in (made := [] if visit.attempt else next_moves(run, visit, timers_at)):
        if isinstance(move, Done) and isinstance(stage, ContainerStage) and next_recheck(moves.run, visit):
            moves.release(visit)
            moves.add(e.GateReached(**run.where(visit)))
        else:
            _make(moves, visit, move)
    if not made and (due := deadline(run, visit)) is not None and timers_at >= due and isinstance(stage, EngineStage):
        what = "Nobody answered" if stage.timeout_covers == "answer" else "It did not finish"
        moves.fail(visit, f"{what} within its `timeout` of {stage.timeout:g} s.")


def leave_join(moves: Moves, visit: Visit, given: i.Leave) -> None:
    """A join that was held at its gate ends once its branches' checks hold for the files as they are."""
    if next_recheck(moves.run, visit):
        raise Refusal("gate_shut", "The checks of its branches have not run again.")
    require_seen(visit.at_gate, given.checkpoint)
    for move in next_moves(moves.run, visit, moves.run.clock):
        _make(moves, visit, move, checkpoint=given.checkpoint)


def _make(moves: Moves, visit: Visit, move: Move, checkpoint: str | None = None) -> None:
    stage = visit.stage
    match move:
        case Done():
            route = move.route or next(iter(stage.exits), None)
            report = e.Report(summary=move.summary, route=route, output=dict(move.output))
            moves.leave(visit, report, variables=move.variables, checkpoint=checkpoint)
        case Open():
            assert isinstance(stage, ContainerStage)
            moves.open_scope(visit, stage.track_kind, move.entry, detached=stage.detaches)
        case Call():
            entry = moves.run.start.workflows[move.workflow].workflow.entry
            moves.open_scope(visit, "flow", entry, workflow=move.workflow, inputs=move.inputs)
        case Fail():
            moves.fail(visit, move.detail, retry=move.retry)
        case End(failure=None):
            moves.end_workflow(visit, e.Report(summary="The end.", output=dict(visit.values)))
        case End(failure=str(detail)):
            _end_in_failure(moves, visit, detail)


def _end_in_failure(moves: Moves, visit: Visit, detail: str) -> None:
    run, flow = moves.run, moves.run.flow(visit.scope)
    errored = e.StageErrored(**run.where(visit), detail=detail)
    if flow.id == ROOT:
        moves.add(errored).stop("error", detail)
    elif (caller := run.active.get(flow.opener or "")) and visit.id in (it.id for it in run.descendants(caller)):
        moves.add(errored).fail(caller, f"Stage {visit.stage.id} failed: {detail}")
    else:
        moves.fail(visit, detail, retry=False)


def _end_hopeless_wait(moves: Moves) -> None:
    """Fails a wait for an expression once only such waits are left, since nothing can change what they read."""
    waiting, awaited = None, None
    for visit in moves.run.active.values():
        stage = visit.stage
        if visit.error:
            continue
        if not isinstance(stage, RuleStage) or visit.attempt or visit.since > moves.run.clock:
            return
        if stage.awaited:
            waiting, awaited = visit, stage.awaited
        elif not isinstance(stage, ContainerStage):
            return
    if waiting:
        moves.fail(waiting, f"Nothing is left that could make `{awaited}` true.", retry=False)

"""Where a conversation's run stands, in the shape that scripts and clients read."""

from collections.abc import Iterable
from typing import Any, Literal

from handrail.base.events import Usage
from handrail.base.requests import Request
from handrail.base.values import Value
from handrail.run.events import Reason
from handrail.run.rules import is_gated
from handrail.run.state import Run, Visit


class StageView(Value):
    id: str
    name: str
    rounds: int
    max_rounds: int


class ActiveVisit(Value):
    visit: str
    stage: str


class FinishedVisit(Value):
    stage: str
    summary: str
    verdict: Literal["pass", "override"] | None
    reused: bool


class ReviewView(Value):
    status: Literal["checking", "reviewing", "pass", "retry"]
    feedback: str | None
    rejections: int


class Artifact(Value):
    name: str
    path: str
    size: int


class Snapshot(Value):
    conversation_id: str
    run_id: str | None = None
    revision: int | None = None
    seq: int
    workflow: str | None = None
    status: Literal["none", "running", "waiting", "done", "stopped", "failed"] = "none"
    reason: Reason | None = None
    detail: str | None = None
    busy: bool = False
    host: str | None = None
    stage: StageView | None = None
    active: tuple[ActiveVisit, ...] = ()
    history: tuple[FinishedVisit, ...] = ()
    skipped: tuple[str, ...] = ()
    review: ReviewView | None = None
    requests: tuple[Request, ...] = ()
    outputs: dict[str, dict[str, Any]] = {}
    result: dict[str, Any] | None = None
    artifacts: tuple[Artifact, ...] = ()
    usage: Usage


def take_snapshot(
    conversation_id: str, seq: int, run: Run | None, requests: Iterable[Request], usage: Usage
) -> Snapshot:
    """`busy`, `host` and `artifacts` are left to the caller. `usage` is shown when there is no run."""
    if run is None:
        return Snapshot(conversation_id=conversation_id, seq=seq, requests=tuple(requests), usage=usage)
    visit = run.visit if run.active else None
    where = {"stage": run.visit.stage.id} if run.live else {}
    return Snapshot(
        conversation_id=conversation_id,
        run_id=run.id,
        revision=1,
        seq=seq,
        workflow=run.workflow.name,
        status=run.status,
        reason=run.end.reason if run.end else None,
        detail=run.end.detail if run.end else None,
        stage=_stage(run, visit) if visit else None,
        active=tuple(ActiveVisit(visit=active.id, stage=active.stage.id) for active in run.active),
        history=tuple(
            FinishedVisit(stage=done.visit.stage.id, summary=done.report.summary, verdict=done.verdict, reused=False)
            for done in run.history
        ),
        skipped=run.skipped,
        review=_review(visit) if visit else _review(run.history[-1].visit) if _passed_gate(run) else None,
        requests=tuple(request.model_copy(update=where) for request in requests),
        outputs={done.visit.stage.id: done.report.output for done in run.history if done.report.output},
        result=(run.history[-1].report.output or None) if run.status == "done" else None,
        usage=run.spent.usage,
    )


def _passed_gate(run: Run) -> bool:
    return bool(run.history) and run.history[-1].verdict != "override"


def _stage(run: Run, visit: Visit) -> StageView:
    return StageView(id=visit.stage.id, name=visit.stage.name, rounds=visit.rounds, max_rounds=run.max_rounds(visit))


def _review(visit: Visit) -> ReviewView | None:
    attempt, stage = visit.attempt, visit.stage
    feedback = visit.refusals[-1].feedback if visit.refusals else None
    status: Literal["checking", "reviewing", "pass", "retry"]
    if attempt is None:
        return ReviewView(status="retry", feedback=feedback, rejections=visit.rejections) if feedback else None
    if attempt.reviewing:
        status = "reviewing"
    elif attempt.review:
        status, feedback = "pass", attempt.review.feedback
    elif not (stage.checks and is_gated(stage, attempt.report.route)):
        return None
    elif len(attempt.checks) < len(stage.checks) or stage.review:
        status = "checking"
    else:
        status, feedback = "pass", None
    return ReviewView(status=status, feedback=feedback, rejections=visit.rejections)

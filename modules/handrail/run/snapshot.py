"""Where a conversation's run stands, in the shape that scripts and clients read."""

from collections.abc import Iterable
from itertools import chain
from typing import Any, Literal

from handrail.base.events import Usage
from handrail.base.requests import Request
from handrail.base.test_results import TestSummary
from handrail.base.values import Value
from handrail.run.events import Ending, Reason, TestsRan, TestsSource
from handrail.run.gate import KEPT_CHECKS, TESTS, next_recheck, next_step
from handrail.run.halts import NextMessage, next_message
from handrail.run.record import Outcome, VisitRecord, is_reused, outcome_of, retries_of, status_of
from handrail.run.state import ROOT, Finished, Run, RunState, Visit, VisitState, is_gated
from handrail.workflow.kinds import GatedStage

GateStatus = Literal["checking", "testing", "reviewing", "pass", "retry"]


class StageView(Value):
    id: str
    name: str
    rounds: int
    max_rounds: int
    """0 for a stage that no agent does."""
    kind: str
    visit: str


class ListedVisit(Value):
    visit: str
    stage: str
    name: str
    workflow: str | None
    """None for a stage of the run's own workflow."""
    outcome: Outcome
    retries: int


class ActiveVisit(ListedVisit):
    kind: str
    phase: str
    status: Literal["running", "waiting", "failed"]
    state: VisitState
    """As `status` while the run is live. Once that has ended: `stopped`, `rejected` or `failed`."""
    parent: str | None
    """The visit whose branch, body or workflow it is in."""
    agent: str | None
    thread: str | None
    error: str | None
    testing: bool
    """A `tests` gate is running the tests for it."""


class FinishedVisit(ListedVisit):
    summary: str
    verdict: Literal["pass", "override"] | None
    reused: bool
    status: Ending


class ReviewView(Value):
    status: GateStatus
    feedback: str | None
    rejections: int


class TestsView(Value):
    command: str | None
    """None until a person has named one."""
    source: TestsSource
    has_report: bool
    """False if only the command's exit status counts."""
    result: TestSummary | None
    """The latest."""
    stage: str | None
    """The id of the stage whose gate gave that result."""


class Artifact(Value):
    name: str
    path: str
    size: int


class WorktreeView(Value):
    branch: str
    path: str
    base: str
    """The commit that the branch began at."""
    base_branch: str | None
    left_behind: tuple[str, ...]
    """The checkout's uncommitted changes at that time, which the worktree lacks."""
    not_lent: tuple[str, ...]
    """The checkout's ignored paths that were too large to copy."""
    removed: bool
    committing: bool
    """A run is done or undone, and the commit for that is still to be made."""
    commit: str | None
    """The branch's latest commit when Handrail last committed. None if there was nothing to commit."""
    uncommitted: bool
    """The worktree may hold changes that no commit is due for."""
    fault: str | None
    """Why the last commit failed, if it did."""
    left_out: tuple[str, ...]
    """Changed paths that could not be committed."""
    commit_command: str
    merge_command: str
    drop_command: str


class Snapshot(Value):
    conversation_id: str
    run_id: str | None = None
    revision: int | None = None
    seq: int
    workflow: str | None = None
    status: Literal["none", "running", "waiting", "done", "stopped", "failed"] = "none"
    state: Literal[RunState, "none"] = "none"
    """As `status`, but `amended` if the run stopped only for a revision to replace it."""
    reason: Reason | None = None
    detail: str | None = None
    next_message: NextMessage | None = None
    """While the run is stopped or failed: a message resumes it, or gets an answer from an agent that has no tools."""
    busy: bool = False
    host: str | None = None
    stage: StageView | None = None
    active: tuple[ActiveVisit, ...] = ()
    history: tuple[FinishedVisit, ...] = ()
    skipped: tuple[str, ...] = ()
    undone: tuple[str, ...] = ()
    """The finished visits whose changes a person has undone. A resume does them again, even if the run is done."""
    review: ReviewView | None = None
    tests: TestsView | None = None
    requests: tuple[Request, ...] = ()
    outputs: dict[str, dict[str, Any]] = {}
    vars: dict[str, Any] = {}
    result: dict[str, Any] | None = None
    wake_at: float | None = None
    """When a waiting run next has something to do by itself, in Unix time."""
    artifacts: tuple[Artifact, ...] = ()
    worktree: WorktreeView | None = None
    usage: Usage
    """What the run and its earlier revisions have used. They share a budget."""
    own_usage: Usage
    """What this revision alone has used."""


def take_snapshot(
    conversation_id: str, seq: int, run: Run | None, requests: Iterable[Request], usage: Usage
) -> Snapshot:
    """`busy`, `host`, `artifacts` and `worktree` are left to the caller. `usage` is shown when there is no run."""
    if run is None:
        return Snapshot(
            conversation_id=conversation_id, seq=seq, requests=tuple(requests), usage=usage, own_usage=usage
        )
    visit = run.visit if run.active else None
    where = {"stage": run.visit.stage.id} if run.live else {}
    last = next(reversed(run.history), None)
    gated = visit or (last.visit if last and last.verdict != "override" else None)
    return Snapshot(
        conversation_id=conversation_id,
        run_id=run.id,
        revision=run.start.revision,
        seq=seq,
        workflow=run.workflow.name,
        **status_of(run),
        next_message=next_message(run),
        stage=_stage(run, visit) if visit else None,
        active=tuple(_active(run, active) for active in run.active.values()),
        history=tuple(_finished(run, done) for done in run.history),
        skipped=run.skipped,
        undone=tuple(it.visit.id for it in run.finished_but_undone()),
        review=_review(run, gated) if gated else None,
        tests=_tests(run),
        requests=tuple(request if request.stage else request.model_copy(update=where) for request in requests),
        outputs={
            it.visit.stage.id: it.report.output for it in run.history if it.report.output and not it.visit.workflow
        },
        vars=dict(run.scopes[ROOT].vars),
        result=result_of(run),
        wake_at=run.wake_at,
        usage=run.spent.usage,
        own_usage=run.own_usage,
    )


def result_of(run: Run) -> dict[str, Any] | None:
    if run.status == "failed" and run.visit.stage.ends_workflow and not run.visit.workflow:
        return dict(run.visit.values) or None
    return (run.scopes[ROOT].output or None) if run.status == "done" else None


def _finished(run: Run, done: Finished) -> Any:
    """The fields of a `FinishedVisit`. A history may have thousands, which pydantic builds fastest in one go."""
    visit = done.visit
    return {
        "visit": visit.id,
        "stage": visit.stage.id,
        "name": visit.stage.name,
        "workflow": visit.workflow or None,
        "outcome": outcome_of(done),
        "retries": retries_of(visit),
        "summary": done.report.summary,
        "verdict": done.verdict,
        "reused": is_reused(run, done),
        "status": done.status,
    }


def _active(run: Run, visit: Visit) -> ActiveVisit:
    waiting = visit.stage.only_waits or visit.asker in run.waits.values()
    return VisitRecord(run, visit).shown_as(
        ActiveVisit,
        status="failed" if visit.error else "waiting" if waiting else "running",
        workflow=visit.workflow or None,
        agent=getattr(visit.stage, "agent", None),
        thread=visit.thread or None,
        error=visit.error,
        testing=is_testing(run, visit),
    )


def _stage(run: Run, visit: Visit) -> StageView:
    stage = visit.stage
    most = run.max_rounds(visit) if isinstance(stage, GatedStage) else 0
    return StageView(
        id=stage.id, name=stage.name, rounds=visit.rounds, max_rounds=most, kind=stage.kind, visit=visit.id
    )


def is_testing(run: Run, visit: Visit) -> bool:
    """Whether the step that the visit's gate is at runs the tests: its own, or a finished stage's again."""
    if not (run.tests and run.live and visit.attempt and visit.id in run.active) or visit.asker in run.waits.values():
        return False
    if isinstance(visit.stage, GatedStage) and (step := next_step(run, visit)) is not KEPT_CHECKS:
        return step is TESTS
    return bool((due := next_recheck(run, visit)) and due.tests)


def latest_tests(run: Run) -> TestsRan | None:
    """Of the visits that stand, so a result that feedback has discarded is not shown."""
    for visit in chain(reversed([*run.active.values()]), (done.visit for done in reversed(run.history))):
        if gate := visit.attempt or visit.last_gate:
            for ran in (*reversed(gate.rechecks), gate.tests):
                if isinstance(ran, TestsRan):
                    return ran
    return None


def _tests(run: Run) -> TestsView | None:
    if (found := run.tests) is None:
        return None
    ran = latest_tests(run)
    return TestsView(
        command=found.command,
        source=found.source,
        has_report=found.has_report,
        result=ran.summary if ran else None,
        stage=(ran.origin or ran).stage if ran else None,
    )


def _review(run: Run, visit: Visit) -> ReviewView | None:
    attempt, stage = visit.attempt, visit.stage
    feedback = visit.refusals[-1].feedback if visit.refusals else None
    status: GateStatus
    if attempt is None:
        return ReviewView(status="retry", feedback=feedback, rejections=visit.rejections) if feedback else None
    has_tests = "tests" in stage.gates
    if is_testing(run, visit):
        status = "testing"
    elif attempt.reviewing:
        status = "reviewing"
    elif attempt.review:
        status, feedback = "pass", attempt.review.feedback
    elif not (isinstance(stage, GatedStage) and (stage.checks or has_tests) and is_gated(stage, attempt.report.route)):
        return None
    elif len(attempt.checks) == len(stage.checks) and has_tests and not attempt.tests:
        return None  # The tests wait for a person, or were stopped.
    elif len(attempt.checks) < len(stage.checks) or stage.review:
        status = "checking"
    else:
        status, feedback = "pass", None
    return ReviewView(status=status, feedback=feedback, rejections=visit.rejections)

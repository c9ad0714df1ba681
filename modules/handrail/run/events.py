"""What happens in a run."""

from typing import Any, Literal, TypedDict

from handrail.base.events import Fact
from handrail.base.values import Value
from handrail.workflow.schema import Workflow

Actor = Literal["person", "agent"]
Reason = Literal["max_rounds", "rejected", "budget", "idle", "paused", "cancelled", "error"]


class Report(Value):
    summary: str
    route: str | None = None
    """The stage to go to; None at the end."""
    output: dict[str, Any] = {}


class RunFact(Fact):
    run_id: str


class VisitFact(RunFact):
    visit: str
    stage: str


class Where(TypedDict):
    """The fields that every `VisitFact` has."""

    run_id: str
    visit: str
    stage: str


class RunStarted(RunFact):
    TYPE = "run_started"
    workflow: Workflow
    hash: str
    origin: str
    """The folder or file that was pinned."""
    task: str
    inputs: dict[str, Any] = {}
    started_by: Actor
    user: str
    approved: tuple[str, ...] = ()
    """Stages that were signed off in advance."""


class StageSkipped(RunFact):
    TYPE = "stage_skipped"
    stage: str


class StageOpened(VisitFact):
    TYPE = "stage_opened"
    scope: str = ""


class StageSurveyed(VisitFact):
    """The workspace before the agent touched it, as the names of blobs."""

    TYPE = "stage_surveyed"
    files: str | None = None
    protected: str | None = None


class Reminded(VisitFact):
    TYPE = "reminded"


class Worked(VisitFact):
    """A host's agent took a reminder to heart, and used a tool of its own."""

    TYPE = "worked"


class ReportMade(VisitFact):
    """A well-formed report arrived at the gate. What follows, up to a refusal or the move, is about this report."""

    TYPE = "report_made"
    key: str
    report: Report


class CheckRan(VisitFact):
    TYPE = "check_ran"
    command: str
    exit_code: int | None
    """None if it ran out of time."""
    output: str


class ReviewStarted(VisitFact):
    TYPE = "review_started"
    thread: str


class Reviewed(VisitFact):
    TYPE = "reviewed"
    passed: bool
    feedback: str
    suggested_stage: str | None = None
    final: bool = False
    """The audit also covered the whole run."""


class SignedOff(VisitFact):
    TYPE = "signed_off"
    by: str


class ReportRefused(VisitFact):
    TYPE = "report_refused"
    by: Literal["protect", "check", "reviewer", "person"]
    feedback: str


class StageFinished(VisitFact):
    TYPE = "stage_finished"
    report: Report
    verdict: Literal["pass", "override"] | None = None
    by: str | None = None
    """Who overrode the gate."""


class RunEnded(RunFact):
    TYPE = "run_ended"
    status: Literal["done", "stopped", "failed"]
    reason: Reason | None = None
    detail: str | None = None
    by: Actor | None = None


class RunResumed(RunFact):
    TYPE = "run_resumed"
    fresh: bool
    """With a fresh allowance of rounds, rejections and budget. Only a person gives one."""

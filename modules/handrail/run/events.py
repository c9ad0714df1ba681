"""What happens in a run."""

from typing import Any, Literal, TypedDict

from pydantic import Field

from handrail.base.events import MAIN, Fact
from handrail.base.requests import PastEffect
from handrail.base.test_results import Names, TestSummary
from handrail.base.text import first_few
from handrail.base.values import Value
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.kinds import SomeStage
from handrail.workflow.schema import Workflow

Actor = Literal["person", "agent"]
Reason = Literal["max_rounds", "rejected", "budget", "idle", "paused", "cancelled", "error", "blocked"]
Ending = Literal["done", "skipped", "failed", "rejected"]
"""How a visit was left: `skipped` and `failed` by `on_error`, `rejected` along `reject_to`."""
Refuser = Literal["protect", "check", "tests", "reviewer", "person"]
ScopeKind = Literal["flow", "branch", "pass", "item"]
Author = Literal["output", "unrelated", "check", "sibling", "overlap", "other"]
"""Who changed a file while a visit was at its gate. `output`: a check, in a file of its own making. `check`: one of the
visit's checks, in any other file. `sibling`: a stage beside it. `overlap`: a stage beside it, in a file that the visit
changed too. `other`: anyone else, such as the user. `unrelated`: anyone, in a file that has nothing to do with
the run."""
Voided = Literal["checks", "tests", "review", "sign-off"]
TestsSource = Literal["stage", "option", "found", "person"]


class Definition(Value):
    workflow: Workflow
    hash: str
    limits_steps: bool = False
    """Its file sets `budget.steps`. If not, only its caller's number of steps holds."""

    @classmethod
    def of(cls, workflow: Workflow, hash: str) -> "Definition":
        return cls(workflow=workflow, hash=hash, limits_steps="steps" in workflow.budget.model_fields_set)


class WorkspaceWorkflow(Value):
    """A workflow from the workspace that runs only once a person has trusted its content."""

    name: str
    path: str
    hash: str
    replaces: str | None = None
    """Where the workflow is whose name it takes: `built-in` or `user`. None if it takes nobody's."""


class Report(Value):
    summary: str
    route: str | None = None
    """The stage to go to; None at the end."""
    output: dict[str, Any] = Field(default_factory=dict)


class Feedback(Value):
    """What a person said of a finished visit."""

    visit: str
    stage: str
    text: str
    passage: str | None = None
    """The words of its output that they point at."""
    by: str
    starts: tuple[str, ...]
    """The visits at which the revision begins anew: that one, and those beside it that read from it."""
    reused: tuple[str, ...] = ()
    """The finished visits that it keeps, for readers of the log."""

    @property
    def words(self) -> str:
        return f"On the passage “{self.passage}”: {self.text}" if self.passage else self.text


class RunFact(Fact):
    run_id: str


class VisitFact(RunFact):
    visit: str
    stage: str


class GateFact(VisitFact):
    checkpoint: str | None = None
    """The files that the step saw. None in a dry run, and in a log of 0.1.0."""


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
    """The folder or file that was pinned. One in the data folder is named from there."""
    task: str
    inputs: dict[str, Any] = Field(default_factory=dict)
    started_by: Actor
    user: str
    approved: tuple[str, ...] = ()
    """Stages that were signed off in advance."""
    workflows: dict[str, Definition] = {}
    """Those that `workflow` stages run, at any depth, by name."""
    agents: dict[str, AgentSpec] = {}
    """Each stage's agent as it was at the start, with the stage's overrides, by `place_of`."""
    agent_versions: dict[str, int] = {}
    """Of the library's agents, by what the stages call them."""
    revision: int = 1
    parent: str | None = None
    """The run that this one is a revision of."""
    parent_hash: str | None = None
    amended_by: str | None = None
    vars: dict[str, Any] = Field(default_factory=dict)
    """What the amendment sets."""
    feedback: Feedback | None = None
    needs_trust: tuple[WorkspaceWorkflow, ...] = ()
    is_restart: bool = False
    """It does the job of the conversation's last run again."""
    tests: str | None = None
    """A person's command for the `tests` gates that name none."""

    def every_workflow(self) -> dict[str, Workflow]:
        """By the name that `place_of` takes."""
        return {"": self.workflow} | {name: it.workflow for name, it in self.workflows.items()}

    def every_stage(self) -> list[SomeStage]:
        return [stage for workflow in self.every_workflow().values() for stage in workflow.stages]


class StageSkipped(RunFact):
    TYPE = "stage_skipped"
    stage: str
    scope: str = ""


class StageOpened(VisitFact):
    TYPE = "stage_opened"
    kind: str = "chat"
    name: str = ""
    """With `kind`, for readers of the log, who may not have the definition that the stage is from."""
    scope: str = ""
    thread: str = MAIN
    values: dict[str, Any] = Field(default_factory=dict)
    items: tuple[Any, ...] = ()
    fault: str | None = None
    audit: bool = False


class ScopeOpened(VisitFact):
    TYPE = "scope_opened"
    scope: str
    kind: ScopeKind
    detached: bool = False
    workflow: str = ""
    inputs: dict[str, Any] = Field(default_factory=dict)


class ScopeClosed(RunFact):
    TYPE = "scope_closed"
    scope: str


class EffectStarted(VisitFact):
    """A command or a call is about to run. From here on it may have had its effect."""

    TYPE = "effect_started"
    INTENT = True
    arguments: dict[str, Any] = Field(default_factory=dict)
    key: str


class EffectReused(VisitFact):
    """Its key has a stored result, so nothing was run."""

    TYPE = "effect_reused"
    key: str
    earlier: PastEffect | None = None


class Routed(VisitFact):
    TYPE = "routed"
    label: str | None
    confidence: float
    reason: str
    route: str | None
    chosen: str | None = None
    """The router's own label, where its confidence was low."""


class StageErrored(VisitFact):
    TYPE = "stage_errored"
    detail: str
    unknown: bool = False
    """Its effect may have happened all the same."""
    retry_at: float | None = None


class StageCancelled(VisitFact):
    TYPE = "stage_cancelled"
    taken_back: bool = False
    """By an amendment. An expression reads its stage as if this visit had not been, so an `if` is not misled."""


class StageSurveyed(VisitFact):
    """The workspace before the visit touched it. All but `checkpoint` are the names of blobs."""

    TYPE = "stage_surveyed"
    checkpoint: str | None = None
    left_out: str | None = None
    """Digests of what the checkpoint does not hold, if a reviewer may ask."""
    files: str | None = None
    """The listing that 0.1.0 took in place of a checkpoint. Nothing reads it."""
    protected: str | None = None
    tampered: dict[str, str] = {}
    """For each stage in `Run.unchecked`, the protected files that it left changed. Empty if it left none."""


class Reminded(VisitFact):
    TYPE = "reminded"


class Worked(VisitFact):
    """A host's agent took a reminder to heart, and used a tool of its own."""

    TYPE = "worked"


class Addressed(RunFact):
    """A person has a message for the visit's agent, which reads it before its next reply."""

    TYPE = "addressed"
    visit: str
    stage: str
    thread: str
    text: str
    by: str
    key: str | None = None


class ReportMade(VisitFact):
    """A well-formed report arrived at the gate. What follows, up to a refusal or the move, is about this report."""

    TYPE = "report_made"
    key: str
    report: Report


class GateReached(GateFact):
    """A visit that makes no report is held at its gate: a join, a final review, or an approval whose files changed."""

    TYPE = "gate_reached"


class CheckOrigin(Value):
    """A check of a finished visit. `number` counts that stage's checks from 0, and is -1 for its `tests`."""

    visit: str
    stage: str
    number: int


class CheckRan(GateFact):
    TYPE = "check_ran"
    command: str
    exit_code: int | None
    """None if it ran out of time."""
    output: str
    origin: CheckOrigin | None = None
    """Whose check it is, if it is run again: at a join, or before `done`."""


class CheckSkipped(GateFact):
    """A finished visit's check need not run again, since nothing that calls for it has changed."""

    TYPE = "check_skipped"
    origin: CheckOrigin


class TestsFound(GateFact):
    """How the run's tests are run. `checkpoint` and `environment` are its baseline, from before any work."""

    TYPE = "tests_found"
    environment: str
    command: str | None = None
    """None if a person will be asked for it."""
    source: TestsSource = "found"
    has_report: bool = True
    """False if only its exit status may count."""


class TestsRan(GateFact):
    TYPE = "tests_ran"
    summary: TestSummary
    origin: CheckOrigin | None = None
    """Whose gate it is, if it is run again: at a join, or before `done`."""
    frozen: str | None = None
    """The blob that lists the tests that must pass from here on: those that it saw fail, or else fixed or new."""


class TestsAnswered(GateFact):
    """A person has waived, or refused, a change of the tests or their environment on which the result depends."""

    TYPE = "tests_answered"
    approved: bool
    by: str
    text: str | None = None
    changes: str
    """The id of the stored changes to files."""
    files: Names
    """What has changed, environment folders included."""
    tests: Names
    """The tests whose results depend on it."""
    waiver: str
    """The blob that says exactly what is waived."""


class FilesDiffered(GateFact):
    """The files are no longer those that the gate's steps saw. `checkpoint` is how they are now."""

    TYPE = "files_differed"
    files: tuple[str, ...] = ()
    """The first few of `count`, as people are shown them."""
    count: int = 0
    by: tuple[Author, ...] = ()
    voids: tuple[Voided, ...] = ()
    """The steps that must be passed again."""
    cause: Author | None = None
    """The author on whose account they must."""
    rewritten: tuple[str, ...] = ()
    """The first few files of the run's own work that the visit's checks left different from how they found them."""

    @property
    def names(self) -> str:
        return first_few(self.files, total=self.count)


class ChangeAnswered(GateFact):
    """A person has signed, or refused, a change to files in `$RUN_DIR` that had been signed."""

    TYPE = "change_answered"
    approved: bool
    by: str
    text: str | None = None
    changes: str
    """The id of the stored change."""
    files: tuple[str, ...]


class ReviewStarted(GateFact):
    TYPE = "review_started"
    thread: str


class Reviewed(GateFact):
    TYPE = "reviewed"
    passed: bool
    feedback: str
    suggested_stage: str | None = None
    final: bool = False
    """The audit also covered the whole run."""


class SignedOff(GateFact):
    TYPE = "signed_off"
    by: str
    signed: str | None = None
    """The id of the stored list of files in `$RUN_DIR` that it signs."""


class ReportRefused(GateFact):
    TYPE = "report_refused"
    by: Refuser
    feedback: str


class StageFinished(GateFact):
    TYPE = "stage_finished"
    report: Report
    verdict: Literal["pass", "override"] | None = None
    by: str | None = None
    """Who overrode the gate."""
    status: Ending = "done"
    vars: dict[str, Any] = Field(default_factory=dict)
    signed: str | None = None
    """The id of the stored list of files in `$RUN_DIR` that are signed from here on."""


class RunSettled(RunFact):
    """The engine can do nothing more until a person answers, the chat's stage ends, or `wake_at` comes."""

    TYPE = "run_settled"
    wake_at: float | None = None


class RunEnded(RunFact):
    TYPE = "run_ended"
    status: Literal["done", "stopped", "failed"]
    reason: Reason | None = None
    detail: str | None = None
    by: Actor | None = None
    blocked: str | None = None
    """The visit whose agent said that it can't go on."""


class RunResumed(RunFact):
    TYPE = "run_resumed"
    fresh: bool
    """With a fresh allowance of rounds, rejections and budget. Only a person gives one."""


class RunReleased(Fact):
    """The user set the current run aside after it had stopped or failed. It is no move: how the run ended stands."""

    TYPE = "run_released"

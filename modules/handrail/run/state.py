"""The state of a run, as frozen values. `fold.py` is the only code that makes one from another."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from handrail.base.events import Usage
from handrail.run.events import CheckRan, Report, ReportRefused, Reviewed, RunEnded, RunStarted, Where
from handrail.workflow.schema import Stage, Workflow


@dataclass(frozen=True)
class Attempt:
    """One report's way through the gate. Nothing in it counts for a later report."""

    key: str
    report: Report
    checks: tuple[CheckRan, ...] = ()
    reviewing: bool = False
    review: Reviewed | None = None
    signed_by: str | None = None


@dataclass(frozen=True)
class Visit:
    id: str
    stage: Stage
    scope: str
    opened_seq: int
    rounds: int = 0
    rejections: int = 0
    reminders: int = 0
    surveyed: bool = False
    files: str | None = None
    attempt: Attempt | None = None
    last_report: Report | None = None
    refusals: tuple[ReportRefused, ...] = ()


@dataclass(frozen=True)
class Finished:
    visit: Visit
    report: Report
    verdict: Literal["pass", "override"] | None


@dataclass(frozen=True)
class Spent:
    steps: int = 0
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0.0


@dataclass(frozen=True)
class Run:
    start: RunStarted
    clock: float
    """When its latest event happened."""
    moved_seq: int
    """Where it last changed stage or ended. Calls that were written before that are stale."""
    start_seq: int = 0
    active: tuple[Visit, ...] = ()
    """Kept when the run stops, since that is where it resumes."""
    history: tuple[Finished, ...] = ()
    skipped: tuple[str, ...] = ()
    """Stages whose `if` was false when they were last reached."""
    end: RunEnded | None = None
    in_turn: bool = True
    """False once it has ended, and so has the turn in which it did."""
    resumes: int = 0
    waits: frozenset[str] = frozenset()
    spent: Spent = Spent()
    forgiven: Spent = Spent()
    """What had been spent when a person last gave it a fresh allowance."""
    baselines: Mapping[str, str] = field(default_factory=dict)
    """Each stage's protected files as they were when it was first entered."""

    @property
    def id(self) -> str:
        return self.start.run_id

    @property
    def workflow(self) -> Workflow:
        return self.start.workflow

    @property
    def live(self) -> bool:
        return self.end is None

    @property
    def status(self) -> Literal["running", "waiting", "done", "stopped", "failed"]:
        return self.end.status if self.end else "waiting" if self.waits else "running"

    @property
    def visit(self) -> Visit:
        """The visit that the conversation's own agent works on. Every run has one until it is done."""
        return self.active[0]

    @property
    def here(self) -> Where:
        return Where(run_id=self.id, visit=self.visit.id, stage=self.visit.stage.id)

    def max_rounds(self, visit: Visit) -> int:
        return visit.stage.max_rounds or self.workflow.max_stage_rounds

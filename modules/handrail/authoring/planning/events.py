"""What happens to a plan."""

import hashlib

from handrail.authoring.planning.plan import Candidate, EarlierRun
from handrail.base.events import Fact
from handrail.base.values import Value


class Blueprint(Value):
    """A candidate's workflow."""

    source: str
    folder: str | None = None
    """The hash of the pinned folder that has its other files."""
    origin: str | None = None
    """Where the library's workflow is that it was made from."""

    @property
    def hash(self) -> str:
        return hashlib.sha256(f"{self.folder}\0{self.source}".encode(errors="replace")).hexdigest()


class Option(Value):
    card: Candidate
    blueprint: Blueprint
    warnings: tuple[str, ...] = ()
    """The planner's own risks, which stay on the card through edits."""
    fault: str | None = None
    """Why it can't start."""


class PlanFact(Fact):
    plan_id: str


class PlanStarted(PlanFact):
    TYPE = "plan_started"
    task: str
    request: str
    """What the planner and the run are told: the task, its attachments and any earlier request."""
    user: str
    earlier: EarlierRun | None = None


class PlanReady(PlanFact):
    TYPE = "plan_ready"
    options: tuple[Option, ...]
    recommended: str


class PlanRefused(PlanFact):
    TYPE = "plan_refused"
    detail: str
    cancelled: bool = False


class PlanChanged(PlanFact):
    TYPE = "plan_changed"
    option: Option


class PlanConfirmed(PlanFact):
    """Committed together with the start of its run."""

    TYPE = "plan_confirmed"
    candidate: str
    run_id: str

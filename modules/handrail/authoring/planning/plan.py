"""A conversation's plans: the cards that clients see, the events of a plan, and their fold."""

import hashlib
import secrets
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import Field

from handrail.base.errors import ConflictError, NotFoundError
from handrail.base.events import Event, Fact, ModelUsed, Usage
from handrail.base.values import Value

THREAD_PREFIX = "plan:"


class PlanStep(Value):
    id: str
    name: str
    kind: str
    parallel: bool = Field(description="It runs beside other stages")


class PlanCost(Value):
    """A rough figure, from the number and kinds of the stages."""

    calls: int
    tokens: int
    usd: float | None = Field(description="Null unless its stages use your own model, and that has a known price")


class PlanDifference(Value):
    """From the workflow of the earlier run, by the stages' names."""

    added: tuple[str, ...]
    removed: tuple[str, ...]
    changed: tuple[str, ...]


class Candidate(Value):
    id: str
    name: str = Field(description="The workflow's name in its run")
    title: str
    reason: str
    based_on: str | None = Field(description="A workflow of the library. Null for a chain of the library's agents")
    steps: tuple[PlanStep, ...]
    roles: tuple[str, ...]
    sources: tuple[str, ...]
    cost: PlanCost
    inputs: dict[str, Any]
    missing_inputs: dict[str, dict[str, Any]] = Field(description="Needed to confirm it; as a form request's fields")
    risks: tuple[str, ...]
    edited: bool
    ok: bool = Field(description="False while an edit has left errors. The card is then that of the last valid state")
    differs: PlanDifference | None


class EarlierRun(Value):
    task: str
    run_id: str
    workflow: str


class Plan(Value):
    plan_id: str
    conversation_id: str
    task: str
    status: Literal["planning", "ready", "refused", "confirmed", "cancelled"] = "planning"
    detail: str | None = Field(None, description="Why it was refused or cancelled")
    recommended: str | None = None
    candidates: tuple[Candidate, ...] = ()
    confirmed: str | None = None
    run_id: str | None = None
    earlier: EarlierRun | None = Field(None, description="For a change of direction, the run that it follows")


def new_plan_id(conversation_id: str, suffix: str | None = None) -> str:
    """An id that names the plan's conversation, so a plan is found without an index."""
    return f"{conversation_id}-p{suffix or secrets.token_hex(4)}"


def conversation_of(plan_id: str) -> str:
    return plan_id.rpartition("-p")[0]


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


@dataclass
class PlanState:
    start: PlanStarted
    plan: Plan
    options: dict[str, Option] = field(default_factory=dict)
    usage: Usage = field(default_factory=Usage)

    @property
    def id(self) -> str:
        return self.start.plan_id

    @property
    def thread(self) -> str:
        return THREAD_PREFIX + self.id

    def option(self, candidate: str) -> Option:
        if not self.options:
            self.check_ready()
        if candidate not in self.options:
            raise NotFoundError(f"The plan has no candidate {candidate[:40]!r}. It has {', '.join(self.options)}.")
        return self.options[candidate]

    def check_ready(self) -> None:
        plan = self.plan
        if plan.status == "planning":
            raise ConflictError("The plan is still being made. Wait for it.")
        if plan.status == "confirmed":
            raise ConflictError(f"The plan was confirmed with {plan.confirmed}, as run {plan.run_id}. Make a new plan.")
        if plan.status != "ready":
            raise ConflictError(f"The plan was {plan.status}. {plan.detail}")

    def apply(self, fact: PlanFact) -> None:
        update: dict[str, object] = {}
        match fact:
            case PlanReady():
                self.options = {option.card.id: option for option in fact.options}
                update = {"status": "ready", "recommended": fact.recommended}
            case PlanRefused():
                update = {"status": "cancelled" if fact.cancelled else "refused", "detail": fact.detail}
            case PlanChanged(option=option):
                self.options[option.card.id] = option
            case PlanConfirmed():
                update = {"status": "confirmed", "confirmed": fact.candidate, "run_id": fact.run_id}
        self.plan = self.plan.model_copy(update=update | {"candidates": tuple(it.card for it in self.options.values())})


class Plans:
    def __init__(self, conversation_id: str) -> None:
        self.all: dict[str, PlanState] = {}
        self._conversation_id = conversation_id
        self.latest: PlanState | None = None

    @property
    def open(self) -> PlanState | None:
        """The plan that is being made. A new plan cancels it, so there is never a second."""
        return self.latest if self.latest and self.latest.plan.status == "planning" else None

    def get(self, plan_id: str | None) -> PlanState:
        """The plan with this id or, with no id, the latest."""
        if plan_id is None and self.latest is None:
            raise NotFoundError("This conversation has no plan. Ask for one with /plan TASK.")
        if found := self.latest if plan_id is None else self.all.get(plan_id):
            return found
        raise no_such_plan(plan_id or "")

    def cancel(self) -> list[Fact]:
        detail = "Planning was stopped."
        return [PlanRefused(plan_id=self.open.id, detail=detail, cancelled=True)] if self.open else []

    def apply(self, event: Event) -> None:
        match fact := event.fact:
            case PlanStarted():
                plan = Plan(
                    plan_id=fact.plan_id, conversation_id=self._conversation_id, task=fact.task, earlier=fact.earlier
                )
                self.latest = self.all[fact.plan_id] = PlanState(fact, plan)
            case PlanFact():
                self.all[fact.plan_id].apply(fact)
            case ModelUsed() if self.latest and fact.thread == self.latest.thread:
                self.latest.usage += fact.usage


def no_such_plan(plan_id: str) -> NotFoundError:
    return NotFoundError(f"There is no plan {plan_id[:80]!r}. Check its id.")

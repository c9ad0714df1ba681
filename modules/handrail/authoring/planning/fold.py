"""A conversation's plans, folded from its log."""

from dataclasses import dataclass, field

from handrail.authoring.planning import events as e
from handrail.authoring.planning.plan import Plan
from handrail.base.errors import ConflictError, NotFoundError
from handrail.base.events import Event, Fact, ModelUsed, Usage

THREAD_PREFIX = "plan:"


@dataclass
class PlanState:
    start: e.PlanStarted
    plan: Plan
    options: dict[str, e.Option] = field(default_factory=dict)
    usage: Usage = field(default_factory=Usage)

    @property
    def id(self) -> str:
        return self.start.plan_id

    @property
    def thread(self) -> str:
        return THREAD_PREFIX + self.id

    def option(self, candidate: str) -> e.Option:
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

    def apply(self, fact: e.PlanFact) -> None:
        update: dict[str, object] = {}
        match fact:
            case e.PlanReady():
                self.options = {option.card.id: option for option in fact.options}
                update = {"status": "ready", "recommended": fact.recommended}
            case e.PlanRefused():
                update = {"status": "cancelled" if fact.cancelled else "refused", "detail": fact.detail}
            case e.PlanChanged(option=option):
                self.options[option.card.id] = option
            case e.PlanConfirmed():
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
        return [e.PlanRefused(plan_id=self.open.id, detail=detail, cancelled=True)] if self.open else []

    def apply(self, event: Event) -> None:
        match fact := event.fact:
            case e.PlanStarted():
                plan = Plan(
                    plan_id=fact.plan_id, conversation_id=self._conversation_id, task=fact.task, earlier=fact.earlier
                )
                self.latest = self.all[fact.plan_id] = PlanState(fact, plan)
            case e.PlanFact():
                self.all[fact.plan_id].apply(fact)
            case ModelUsed() if self.latest and fact.thread == self.latest.thread:
                self.latest.usage += fact.usage


def no_such_plan(plan_id: str) -> NotFoundError:
    return NotFoundError(f"There is no plan {plan_id[:80]!r}. Check its id.")

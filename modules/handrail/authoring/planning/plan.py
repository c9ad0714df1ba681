"""A plan and its cards, as clients see them."""

import secrets
from typing import Any, Literal

from pydantic import Field

from handrail.base.values import Value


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

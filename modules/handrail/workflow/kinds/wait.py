"""The `wait` kind of stage."""

from typing import Annotated, Literal

from pydantic import Field

from handrail.workflow.kinds.base import WHO, EngineStage
from handrail.workflow.terms import (
    Expression,
)


class WaitStage(EngineStage):
    """Waits for a time, or for an expression to hold."""

    moved_by_rules = True

    kind: Literal["wait"] = Field(description=WHO)
    seconds: Annotated[float, Field(ge=0, le=10**9)] | None = Field(None, description="How long")
    until: Expression | None = Field(None, description="An expression")

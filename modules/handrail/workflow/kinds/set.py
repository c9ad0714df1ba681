"""The `set` kind of stage."""

from typing import Literal

from pydantic import Field

from handrail.workflow.kinds.base import WHO, EngineStage
from handrail.workflow.parts import Text
from handrail.workflow.terms import (
    Expression,
)


class SetStage(EngineStage):
    """Writes variables."""

    moved_by_rules = True

    kind: Literal["set"] = Field(description=WHO)
    vars: dict[Text, Expression] = Field(description="name: expression. All see the variables as they were before")

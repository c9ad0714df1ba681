"""The `switch` kind of stage."""

from typing import Annotated, Literal

from pydantic import Field

from handrail.workflow.edges import Leads
from handrail.workflow.kinds.base import WHO, EngineStage
from handrail.workflow.parts import Many, Part
from handrail.workflow.terms import (
    Expression,
    StageId,
)


class Case(Part):
    """One way out of a switch."""

    if_: Expression = Field(alias="if", description="An expression")
    to: StageId = Field(description="Where to go if it is true")


class SwitchStage(EngineStage):
    """The first case that is true chooses the route."""

    moved_by_rules = True

    kind: Literal["switch"] = Field(description=WHO)
    cases: Annotated[Many[Case], Leads("case")] = Field((), description="Tried in order")
    default: Annotated[StageId, Leads("case", "else")] = Field(description="Where to go if no case is true")

    @property
    def exits(self) -> tuple[str, ...]:
        """The default comes first: that is the route of a switch that is skipped."""
        return tuple(dict.fromkeys([self.default, *(case.to for case in self.cases)]))

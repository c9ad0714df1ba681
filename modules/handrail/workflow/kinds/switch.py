"""The `switch` kind of stage."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Literal

from pydantic import Field

from handrail.workflow.edges import Leads
from handrail.workflow.kinds.base import WHO, Faults, Look
from handrail.workflow.kinds.steps import Done, Move, RuleStage, VisitView
from handrail.workflow.parts import Many, Part
from handrail.workflow.terms import Expression, StageId


class Case(Part):
    """One way out of a switch."""

    if_: Expression = Field(alias="if", description="An expression")
    to: StageId = Field(description="Where to go if it is true")


class SwitchStage(RuleStage):
    """The first case that is true chooses the route."""

    look = Look("Switch", "The first case that is true chooses the route", icon="M12 3l9 9-9 9-9-9z", gist=("cases",))
    takes_next = False

    kind: Literal["switch"] = Field(description=WHO)
    cases: Annotated[Many[Case], Leads("case")] = Field((), description="Tried in order")
    default: Annotated[StageId, Leads("case", "else")] = Field(description="Where to go if no case is true")

    @property
    def exits(self) -> tuple[str, ...]:
        """The default comes first: that is the route of a switch that is skipped."""
        return tuple(dict.fromkeys([self.default, *(case.to for case in self.cases)]))

    @property
    def conditions(self) -> list[str]:
        return [*super().conditions, *(case.if_ for case in self.cases)]

    def step(self, visit: VisitView) -> Iterator[Move]:
        case = next((case for case in self.cases if visit.holds(case.if_)), None)
        yield Done(f"`{case.if_}` is true.", route=case.to) if case else Done("No case is true.", route=self.default)

    def errors(self) -> Faults:
        yield from super().errors()
        if self.next:
            yield ("next",), "a switch goes where its `cases` and `default` say. Remove `next`."

    @property
    def purpose(self) -> str:
        return "Take the first case that is true."

    def skill_text(self, places: Mapping[str, str]) -> Iterator[str]:
        cases = [f"- If `{case.if_}`, go to {places[case.to]}." for case in self.cases]
        yield from (self.purpose, "\n".join([*cases, f"- Otherwise go to {places[self.default]}."]))

"""The `end` kind of stage."""

from collections.abc import Iterator, Mapping
from typing import Literal

from pydantic import Field

from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.kinds.base import WHO, Faults, Look
from handrail.workflow.kinds.steps import End, Move, RuleStage, VisitView
from handrail.workflow.shapes import ANYTHING, Shape, record


class EndStage(RuleStage):
    """Ends the run. Its `with` values are the result."""

    look = Look("End", "Ends the run", icon="M6 21V4h12l-3 4.5 3 4.5H6", gist=("status", "with"))
    ends_workflow = True
    takes_next = False

    kind: Literal["end"] = Field(description=WHO)
    status: Literal["done", "failed"] = Field("done", description="How the run ends")

    @property
    def fails_workflow(self) -> bool:
        return self.status == "failed"

    def step(self, visit: VisitView) -> Iterator[Move]:
        yield End(None if self.status == "done" else f"The workflow ends in failure at {self.name}.")

    def output_shape(self, agent: AgentSpec | None) -> Shape:
        return record(dict.fromkeys(self.with_, ANYTHING))

    def errors(self) -> Faults:
        yield from super().errors()
        if self.next:
            yield ("next",), "nothing runs after an `end` stage. Remove `next`."

    @property
    def purpose(self) -> str:
        return "End the run." if self.status == "done" else "End the run as failed."

    def skill_text(self, places: Mapping[str, str]) -> Iterator[str]:
        yield self.purpose + " The data is its result." * bool(self.with_)

"""The `review` kind of stage."""

from typing import Literal

from pydantic import Field

from handrail.workflow.kinds.base import WHO, Data, EngineStage, RejectTo
from handrail.workflow.parts import Text
from handrail.workflow.terms import (
    Count,
)


class ReviewStage(EngineStage):
    """A reviewer audits the work since the last review that passed."""

    kind: Literal["review"] = Field(description=WHO)
    review_prompt: str | None = Field(None, description="What the reviewer should look for")
    agent: Text | None = Field(None, description="An agent whose instructions and model the reviewer takes")
    override: Data = Field({}, description="Fields of the agent to replace for this stage")
    reject_to: RejectTo = Field(None, description="Where a rejection goes. Without it, one stops the run")
    max_rejections: Count = Field(3, description="Rejections, until it passes, that stop the run")

    @property
    def gates(self) -> tuple[str, ...]:
        return ("review",)

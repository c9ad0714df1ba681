"""The `parallel` kind of stage."""

from typing import Annotated, Literal

from pydantic import Field

from handrail.workflow.edges import Leads
from handrail.workflow.kinds.base import WHO, EngineStage
from handrail.workflow.parts import Many
from handrail.workflow.terms import (
    Count,
    Join,
    StageId,
)


class ParallelStage(EngineStage):
    """Runs branches side by side, each from its stage to one with no `next`."""

    moved_by_rules = True

    kind: Literal["parallel"] = Field(description=WHO)
    branches: Annotated[Many[StageId], Leads("inner", "branch")] = Field(description="The first stage of each branch")
    join: Join = Field("all", description="How many branches it waits for")
    max_concurrency: Count | None = Field(None, description="The most branches at once; all if left out")

    @property
    def is_concurrent(self) -> bool:
        return self.join == "none" or min(len(self.branches), self.max_concurrency or 2) > 1

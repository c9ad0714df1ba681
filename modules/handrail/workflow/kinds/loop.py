"""The `loop` kind of stage."""

from typing import Annotated, Literal

from pydantic import Field

from handrail.workflow.edges import Leads
from handrail.workflow.kinds.base import WHO, EngineStage
from handrail.workflow.terms import (
    Count,
    Expression,
    StageId,
)


class LoopStage(EngineStage):
    """Runs `body` like a branch, repeatedly."""

    moved_by_rules = True

    kind: Literal["loop"] = Field(description=WHO)
    body: Annotated[StageId, Leads("inner", "each pass")] = Field(description="The body's first stage")
    until: Expression | None = Field(None, description="Worked out after each pass. When it is true, the loop ends")
    max_loops: Count = Field(10, description="With `until`: passes after which it has failed")
    for_each: Expression | None = Field(None, description="A list. The body sees each element as `item`")
    max_concurrency: Count = Field(1, description="With `for_each`: the most items at once")

    @property
    def is_concurrent(self) -> bool:
        return self.for_each is not None and self.max_concurrency > 1

"""The `end` kind of stage."""

from typing import Literal

from pydantic import Field

from handrail.workflow.kinds.base import WHO, EngineStage


class EndStage(EngineStage):
    """Ends the run. Its `with` values are the result."""

    moved_by_rules = True

    kind: Literal["end"] = Field(description=WHO)
    status: Literal["done", "failed"] = Field("done", description="How the run ends")

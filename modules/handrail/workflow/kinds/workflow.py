"""The `workflow` kind of stage."""

from typing import Literal

from pydantic import Field

from handrail.workflow.kinds.base import WHO, EngineStage
from handrail.workflow.parts import Text


class WorkflowStage(EngineStage):
    """Runs another workflow, with the `with` values as its inputs."""

    moved_by_rules = True

    kind: Literal["workflow"] = Field(description=WHO)
    workflow: Text = Field(description="Its name in the library")

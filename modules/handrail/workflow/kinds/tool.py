"""The `tool` kind of stage."""

from typing import Literal

from pydantic import Field

from handrail.workflow.kinds.base import WHO, Data, EffectStage
from handrail.workflow.terms import (
    ToolPattern,
)


class ToolStage(EffectStage):
    """One call to a built-in or MCP tool."""

    kind: Literal["tool"] = Field(description=WHO)
    tool: ToolPattern = Field(description="The tool's name")
    args: Data = Field({}, description="Fixed arguments. The `with` values are added to them")

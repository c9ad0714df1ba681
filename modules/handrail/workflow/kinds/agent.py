"""The `agent` kind of stage."""

from typing import Literal

from pydantic import Field

from handrail.workflow.kinds.base import WHO, Data, EngineStage, GatedStage
from handrail.workflow.parts import Text


class AgentStage(GatedStage, EngineStage):
    """A named agent does it, in a context of its own."""

    kind: Literal["agent"] = Field(description=WHO)
    goal: str = Field("", description="What to achieve. It may be left out if the agent's instructions say it")
    agent: Text | None = Field(None, description="The agent, as `name` or `name@3`; a plain one if left out")
    override: Data = Field({}, description="Fields of the agent to replace for this stage")
    isolate_messages: bool = Field(True, description="false: it sees the chat, and its answer joins it")

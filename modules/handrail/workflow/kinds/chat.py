"""The `chat` kind of stage."""

from typing import Literal

from pydantic import Field

from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.kinds.base import WHO, GatedStage, Look, ModelNeed


class Stage(GatedStage):
    """A stage that the conversation's own agent does."""

    look = Look(
        "Chat",
        "The conversation's own agent works towards a goal",
        icon="M4 5h16v11H10l-4 4v-4H4z",
        doer="chat",
        start={"goal": ""},
        gist=("goal",),
    )
    uses_chat = True

    kind: Literal["chat"] = Field("chat", description=WHO)

    def model_needs(self, agent: AgentSpec | None, workflow_model: str | None) -> list[ModelNeed]:
        return [ModelNeed("assistant"), *super().model_needs(agent, workflow_model)]

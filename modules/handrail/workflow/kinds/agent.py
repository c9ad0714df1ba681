"""The `agent` kind of stage."""

from typing import Literal

from pydantic import Field

from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.kinds.base import WHO, AgentChoice, Data, EngineStage, Faults, GatedStage, Look, ModelNeed
from handrail.workflow.parts import Text
from handrail.workflow.shapes import OBJECT, TEXT, Shape, shapes_of


class AgentStage(GatedStage, EngineStage):
    """A named agent does it, in a context of its own."""

    look = Look(
        "Agent",
        "A named agent works in a context of its own",
        icon="M5 9h14v10H5zM12 9V5M9.5 13v2M14.5 13v2",
        doer="agent",
        start={"goal": ""},
        gist=("goal",),
    )

    kind: Literal["agent"] = Field(description=WHO)
    goal: str = Field("", description="What to achieve. It may be left out if the agent's instructions say it")
    agent: Text | None = Field(None, description="The agent, as `name` or `name@3`; a plain one if left out")
    override: Data = Field({}, description="Fields of the agent to replace for this stage")
    isolate_messages: bool = Field(True, description="false: it sees the chat, and its answer joins it")

    @property
    def agent_choice(self) -> AgentChoice:
        return AgentChoice(self.agent, self.override)

    @property
    def shares_chat(self) -> bool:
        return not self.isolate_messages

    def output_shape(self, agent: AgentSpec | None) -> Shape:
        if agent is None:
            return OBJECT
        label = {"label": Shape(TEXT.kind, tuple(agent.labels))} if agent.labels else {}
        may_be_router = agent.template == "business" and self.agent and not self.output
        advice = " For a `label`, give its agent `template: router` and `labels`." if may_be_router else ""
        return self._declared(shapes_of(agent.own_output() | self.output) | label, advice=advice)

    def model_needs(self, agent: AgentSpec | None, workflow_model: str | None) -> list[ModelNeed]:
        return [
            ModelNeed("agent", (agent.model if agent else None) or workflow_model),
            *super().model_needs(agent, workflow_model),
        ]

    def errors(self) -> Faults:
        yield from super().errors()
        if not (self.goal.strip() or self.agent):
            yield ("goal",), "it has neither a `goal` nor an `agent`, so nothing says what to do. Add one."

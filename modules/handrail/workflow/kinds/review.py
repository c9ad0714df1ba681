"""The `review` kind of stage."""

from collections.abc import Iterator, Mapping
from typing import Literal

from pydantic import Field

from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.kinds.base import WHO, AgentChoice, Data, EngineStage, Look, ModelNeed, RejectTo, Rules
from handrail.workflow.parts import Text
from handrail.workflow.terms import Count


class ReviewStage(EngineStage):
    """A reviewer audits the work since the last review that passed."""

    look = Look(
        "Review",
        "A reviewer audits the work so far",
        icon="M4 10a6 6 0 1 0 12 0a6 6 0 1 0-12 0M15 15l5 5",
        doer="reviewer",
        gist=("review_prompt",),
    )
    has_findings = False
    audits_work = True

    kind: Literal["review"] = Field(description=WHO)
    review_prompt: str | None = Field(None, description="What the reviewer should look for")
    agent: Text | None = Field(None, description="An agent whose instructions and model the reviewer takes")
    override: Data = Field({}, description="Fields of the agent to replace for this stage")
    reject_to: RejectTo = Field(None, description="Where a rejection goes. Without it, one stops the run")
    max_rejections: Count = Field(3, description="Rejections, until it passes, that stop the run")

    @property
    def gates(self) -> tuple[str, ...]:
        return ("review",)

    @property
    def is_guard(self) -> bool:
        return True

    @property
    def agent_choice(self) -> AgentChoice:
        return AgentChoice(self.agent, self.override)

    def model_needs(self, agent: AgentSpec | None, workflow_model: str | None) -> list[ModelNeed]:
        return [ModelNeed("reviewer", self.reviewer_model(agent, workflow_model))]

    def reviewer_model(self, agent: AgentSpec | None, workflow_model: str | None) -> str | None:
        """The reviewer's model, or None for the user's own. The workflow's `model` applies only to a named agent."""
        return (agent.model if agent else None) or (workflow_model if self.agent else None)

    @property
    def purpose(self) -> str:
        return self.review_prompt or "Review the work so far."

    def skill_text(self, places: Mapping[str, str]) -> Iterator[str]:
        yield f"Have the work since the last review audited, by another agent if you can. {self.purpose}"

    def skill_rules(self, places: Mapping[str, str]) -> Rules:
        yield from super().skill_rules(places)
        yield f"Stop after {self.max_rejections} rejections.", self.reject_to

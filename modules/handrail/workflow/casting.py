"""Which agent does each stage of a workflow."""

from pydantic import ValidationError

from handrail.base.errors import UsageError
from handrail.base.values import explain
from handrail.workflow.agents import AgentSpec
from handrail.workflow.hints import code, listing
from handrail.workflow.kinds import AgentStage, ReviewStage
from handrail.workflow.schema import Workflow


def cast(workflow: Workflow) -> dict[str, AgentSpec]:
    """By stage, with its overrides. Raises `UsageError` for agents that are not defined."""
    stages = [it for it in workflow.stages if isinstance(it, AgentStage | ReviewStage) and (it.agent or it.override)]
    if missing := {stage.agent: None for stage in stages if stage.agent and stage.agent not in workflow.agents}:
        raise UsageError(f"{workflow.name} names agents that are not defined: {listing(missing)}.")
    return {stage.id: _overridden(workflow.agents.get(stage.agent or "", AgentSpec()), stage) for stage in stages}


def _overridden(agent: AgentSpec, stage: AgentStage | ReviewStage) -> AgentSpec:
    try:
        return AgentSpec.model_validate(agent.model_dump(by_alias=True, exclude_defaults=True) | stage.override)
    except ValidationError as error:
        raise UsageError(f"The `override` of stage {code(stage.id)} does not fit: {explain(error)}.") from error

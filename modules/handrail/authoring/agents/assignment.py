"""Which agent does each stage of a workflow."""

from collections.abc import Iterable, Mapping

from pydantic import ValidationError

from handrail.authoring.agent_library import AGENT_NAME, AgentLibrary, AgentVersion
from handrail.base.errors import UsageError
from handrail.base.values import explain
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.hints import code, did_you_mean, listing
from handrail.workflow.schema import Workflow


def library_agents(workflow: Workflow) -> list[str]:
    """The agents that a workflow names and does not define, as `name` or `name@3`. They come from the library."""
    named = (choice.name for stage in workflow.stages if (choice := stage.agent_choice))
    return [name for name in dict.fromkeys(named) if name and name not in workflow.agents]


def pin_agents(
    workflows: Iterable[Workflow], library: AgentLibrary, kept: Mapping[str, int]
) -> dict[str, AgentVersion]:
    """A version for each library agent: that in `kept`, else the latest. Raises `UsageError` if any is missing."""
    wanted = dict.fromkeys(name for workflow in workflows for name in library_agents(workflow))
    found = {name: library.use(f"{name.partition('@')[0]}@{kept[name]}" if name in kept else name) for name in wanted}
    if missing := [name for name, version in found.items() if version is None]:
        remedies = (f"  {code(name)}: {_remedy(name, library)}" for name in missing)
        raise UsageError("\n".join(["The workflow names agents that are not defined.", *remedies]))
    return {name: version for name, version in found.items() if version}


def agents_by_stage(workflow: Workflow, from_library: Mapping[str, AgentSpec]) -> dict[str, AgentSpec]:
    """Each stage's agent, with the stage's overrides applied. A stage whose agent is not defined is left out."""
    agents = {**from_library, **workflow.agents}
    return {
        stage.id: _overridden(base, stage.id, choice.override)
        for stage in workflow.stages
        if (choice := stage.agent_choice) and (choice.name or choice.override)
        if (base := agents.get(choice.name) if choice.name else AgentSpec())
    }


def _remedy(reference: str, library: AgentLibrary) -> str:
    name, pinned, _ = reference.partition("@")
    if pinned and (numbers := library.versions(name)):
        return f"name one of its versions, {listing(map(str, reversed(numbers)), 'or')}."
    if not AGENT_NAME.fullmatch(name):
        return "define it under `agents`."
    inline = "" if pinned else ", or define it under `agents`"
    slip = did_you_mean(name, set(library.names()) - {name})
    return f"write its instructions in {library.file(name)}{inline}.{slip}"


def _overridden(agent: AgentSpec, stage: str, override: Mapping[str, object]) -> AgentSpec:
    try:
        return AgentSpec.model_validate(agent.model_dump(by_alias=True, exclude_defaults=True) | dict(override))
    except ValidationError as error:
        raise UsageError(f"The `override` of stage {code(stage)} does not fit: {explain(error)}.") from error

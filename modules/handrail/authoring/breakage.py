"""What a change to the library would break: its other workflows, validated against the library as it would be."""

from collections.abc import Iterator, Mapping

from pydantic import Field

from handrail.authoring.library import Library
from handrail.base.values import Value
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.hints import code, listing
from handrail.workflow.parser import Loaded
from handrail.workflow.problems import Problem
from handrail.workflow.schema import Workflow


class BrokenWorkflow(Value):
    name: str
    problems: list[Problem] = Field(description="Those that it does not have now")


def breakage(
    library: Library, *, workflows: Mapping[str, Loaded | None] = {}, agents: Mapping[str, AgentSpec | None] = {}
) -> list[BrokenWorkflow]:
    """The published workflows that would gain problems if these names came to stand for these. None deletes."""
    before = {entry.name: entry.loaded.problems for entry in library.entries()}
    broken = []
    for entry in library.entries_after(workflows, agents):
        gained = [problem for problem in entry.loaded.problems if problem not in before.get(entry.name, ())]
        if entry.loaded.workflow and entry.source != "built-in":
            gained += _lost_routing(entry.loaded.workflow, library, agents)
        if gained and entry.name not in workflows:
            broken.append(BrokenWorkflow(name=entry.name, problems=gained))
    return broken


def _lost_routing(workflow: Workflow, library: Library, agents: Mapping[str, AgentSpec | None]) -> Iterator[Problem]:
    """Warn of a router whose labels no longer name any route. That is valid, so only a comparison shows it."""
    for stage in workflow.stages:
        if not (choice := stage.agent_choice) or choice.name in workflow.agents or "labels" in choice.override:
            continue
        new = agents.get(name := choice.name or "")
        old = library.agents.peek(name) if new else None
        if old and new and old.routes_by_label(stage.exits) and new.labels.keys().isdisjoint(stage.exits):
            fault = f"none of its routes, {listing(stage.exits)}, is a label, so the label does not choose the route."
            yield Problem(level="warning", line=1, message=f"Stage {code(stage.id)}: {fault}", stage=stage.id)

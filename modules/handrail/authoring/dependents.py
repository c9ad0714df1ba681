"""What depends on a workflow or an agent of the library: who names it, and what a change to it would break."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress

from pydantic import Field

from handrail.authoring.editor.drafts import EditableWorkflow, unpublished
from handrail.authoring.editor.form_data import written_form
from handrail.authoring.library import Library
from handrail.base.values import Value
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.files import Source, read_text
from handrail.workflow.hints import code, listing
from handrail.workflow.parser import Loaded
from handrail.workflow.problems import Problem, Unreadable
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


def agent_uses(library: Library) -> dict[str, list[str]]:
    """Which workflows name each agent. Broken workflows and drafts count, as they will want it again."""
    entries, uses = library.entries(), defaultdict[str, set[str]](set)
    editables = [*(EditableWorkflow(library, entry.name, entry) for entry in entries), *unpublished(library)]
    places = {(entry.name, entry.path) for entry in entries} | {(it.name, it.working) for it in editables}
    for workflow, path in places:
        with suppress(Unreadable):
            data = written_form(read_text(Source.at(path).file)) or {}
            stages, own = data.get("stages"), data.get("agents")
            for stage in stages if isinstance(stages, list) else ():
                name = stage.get("agent") if isinstance(stage, dict) else None
                if isinstance(name, str) and not (isinstance(own, dict) and name in own):
                    uses[name.partition("@")[0]].add(workflow)
    return {agent: sorted(uses[agent], key=str.casefold) for agent in sorted(uses)}

"""With no model set the engine falls back on the trial model. A page must ask before that is downloaded."""

from collections.abc import Iterator
from contextlib import suppress

from handrail.authoring.agents.assignment import agents_by_stage, pin_agents
from handrail.authoring.library import Library
from handrail.base.errors import ConflictError, UsageError
from handrail.base.settings import load_reviewer_settings
from handrail.runtime.handrail import Handrail
from handrail.workflow.schema import Workflow


class NoModelError(ConflictError):
    code = "no_model"


def require_model(handrail: Handrail, workflow: Workflow, library: Library) -> None:
    """Raises `NoModelError` if none is set, and the workflow or one that it calls would use the main model."""
    if handrail.models.configured or handrail.models.saved:
        return
    reviewer = load_reviewer_settings(handrail.settings).model
    if not all(model for each in _with_called(workflow, library) for model in _models(each, library, reviewer)):
        raise NoModelError("This workflow needs a model, and none is set. Choose one in Settings.")


def _with_called(workflow: Workflow, library: Library) -> list[Workflow]:
    found, seen = [workflow], set[str]()
    for each in found:
        for name in set(each.calls) - seen:
            seen.add(name)
            with suppress(UsageError):  # Starting the run reports it.
                found.append(library.get(name).loaded.require())
    return found


def _models(workflow: Workflow, library: Library, reviewer: str | None) -> Iterator[str | None]:
    """One for each use of a model. None is the main one."""
    engaged = pin_agents([workflow], library.agents, {})
    agents = agents_by_stage(workflow, {name: version.agent for name, version in engaged.items()})
    if workflow.end_conditions:
        yield reviewer
    for stage in workflow.stages:
        for need in stage.model_needs(agents.get(stage.id), workflow.model):
            yield need.model or (reviewer if need.role == "reviewer" else None)

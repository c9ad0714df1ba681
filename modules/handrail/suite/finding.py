"""Which command runs a project's tests."""

from collections.abc import Sequence

from handrail.suite.project import Project
from handrail.suite.runners import RUNNERS
from handrail.suite.runners.base import Runner

_SEPARATOR = "; "


def runners_for(command: str | None, project: Project) -> list[Runner]:
    """For a person's command, or else one for each language that has tests. `project` is as at the run's start."""
    if command:
        return [next(filter(None, (it.adapt(command, project) for it in RUNNERS)))]
    found: dict[str | None, Runner] = {}
    for kind in RUNNERS:
        if kind.language not in found and (runner := kind.find(project)):
            found[kind.language] = runner
    return list(found.values())


def as_first_found(runners: list[Runner], command: str, project: Project) -> list[Runner]:
    """What is installed has a say in which runner is found, so that must not be decided a second time."""
    if command_of(runners) == command:
        return runners
    return [runner for part in command.split(_SEPARATOR) for runner in runners_for(part, project)]


def command_of(runners: Sequence[Runner]) -> str:
    return _SEPARATOR.join(it.command for it in runners)

"""Reusable agents, and which of them does each stage of a workflow.

An agent is `agents/NAME.md`, with a numbered copy of each state of it that was used or listed.
"""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from handrail.authoring.versions import VERSION_NUMBER, numbers_in
from handrail.base.errors import StoreError, UsageError
from handrail.base.files import locked, replace_file
from handrail.base.text import encodable
from handrail.base.values import Value, explain
from handrail.workflow.agent_rules import parse_agent, read_agent
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.files import read_text
from handrail.workflow.hints import code, did_you_mean, listing
from handrail.workflow.problems import InvalidWorkflowError, Problem, Unreadable
from handrail.workflow.schema import Workflow

AGENT_NAME = re.compile(r"\w[\w.-]{0,63}")


@dataclass(frozen=True)
class AgentVersion:
    number: int
    agent: AgentSpec
    unsaved: str | None = None
    """The file's text, while no copy has this number yet."""
    warnings: tuple[Problem, ...] = ()


class ListedAgent(Value):
    name: str
    version: int | None
    """The version that the bare name stands for. None if its file is broken or gone."""
    versions: list[int]
    agent: AgentSpec | None
    problems: list[Problem]


class AgentLibrary:
    """Reads the folder at every call, so an edit shows at once."""

    def __init__(self, home: Path) -> None:
        self.folder = home / "agents"
        self._copies = self.folder / ".versions"

    def file(self, name: str) -> Path:
        return self.folder / f"{name}.md"

    def copy(self, name: str, number: int | str) -> Path:
        return self._copies / name / f"{number}.md"

    def copies(self, name: str) -> list[Path]:
        return [self.copy(name, number) for number in self.versions(name)]

    def peek(self, reference: str) -> AgentSpec | None:
        """Look an agent up without storing a version of it. A broken agent gives None."""
        try:
            found = self._find(reference)
        except InvalidWorkflowError:
            return None
        return found.agent if found else None

    def use(self, reference: str) -> AgentVersion | None:
        """Look up `name` or `name@3`, and store it as a version. Raises `InvalidWorkflowError` if it is broken."""
        found = self._find(reference)
        if found is None or found.unsaved is None:
            return found
        copies = self._copies / reference.partition("@")[0]
        try:
            with locked(copies):
                # Another process may have taken the number meanwhile.
                if (found := self._find(reference)) and found.unsaved is not None:
                    replace_file(copy := copies / f"{found.number}.md", found.unsaved)
                    copy.chmod(0o400)
                    return replace(found, unsaved=None)
                return found
        except OSError as error:
            raise StoreError(f"Can't keep a version in {copies}: {error.strerror}. Check its permissions.") from error

    def versions(self, name: str) -> list[int]:
        return numbers_in(self._copies / name, ".md") if AGENT_NAME.fullmatch(name) else []

    def names(self) -> list[str]:
        """Every agent's name, even if its file is gone, since its versions can still be used."""
        found = {path.stem for path in self.folder.glob("*.md")} | {path.name for path in self._copies.glob("*")}
        return sorted((it for it in found if it[0] != "." and it.casefold() != "readme"), key=str.casefold)

    def entries(self) -> list[ListedAgent]:
        """Every agent. An edited file is stored as a version, since a number that was shown must keep its meaning."""
        return [self._entry(name) for name in self.names()]

    def _entry(self, name: str) -> ListedAgent:
        found, problems = None, tuple[Problem, ...]()
        if not AGENT_NAME.fullmatch(name):
            message = "Name the file with up to 64 letters, digits, `-`, `_` and `.`. Handrail numbers the versions."
            problems = (Problem(level="error", line=1, message=message),)
        elif os.path.lexists(self.file(name)):
            try:
                found = self.use(name)
                problems = found.warnings if found else ()
            except InvalidWorkflowError as error:
                problems = error.problems
        return ListedAgent(
            name=encodable(name),
            version=found.number if found else None,
            versions=self.versions(name),
            agent=found.agent if found else None,
            problems=list(problems),
        )

    def _find(self, reference: str) -> AgentVersion | None:
        name, pinned, number = reference.partition("@")
        if not AGENT_NAME.fullmatch(name) or (pinned and not VERSION_NUMBER.fullmatch(number)):
            return None
        numbers = self.versions(name)
        if pinned and int(number) in numbers:
            return AgentVersion(int(number), require_agent(self.copy(name, number))[0])
        if not os.path.lexists(self.file(name)):
            return None
        (agent, text, warnings), last = require_agent(self.file(name)), max(numbers, default=0)
        if last and _is_copy_of(self.copy(name, last), agent, text):
            return None if pinned else AgentVersion(last, agent, warnings=warnings)
        return None if pinned and int(number) != last + 1 else AgentVersion(last + 1, agent, text, warnings)


def require_agent(path: Path, shown_as: Path | None = None) -> tuple[AgentSpec, str, tuple[Problem, ...]]:
    agent, text, problems = read_agent(path)
    if agent is None:
        raise InvalidWorkflowError(shown_as or path, problems)
    return agent, text, problems


def _is_copy_of(copy: Path, agent: AgentSpec, text: str) -> bool:
    """Whether the copy is of this agent. Mostly it is the same text, and need not be parsed."""
    try:
        kept = read_text(copy)
    except Unreadable:
        return False
    return kept == text or parse_agent(kept)[0] == agent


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

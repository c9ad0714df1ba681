"""Reusable agents: `agents/NAME.md`, and a numbered copy of each state of it that was used or listed."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from handrail.authoring.versions import VERSION_NUMBER, numbers_in
from handrail.base.errors import StoreError
from handrail.base.files import locked, replace_file
from handrail.base.text import encodable
from handrail.base.values import Value
from handrail.workflow.agent_rules import parse_agent, read_agent
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.files import read_text
from handrail.workflow.problems import InvalidWorkflowError, Problem, Unreadable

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
            return AgentVersion(int(number), _require(self.copy(name, number))[0])
        if not os.path.lexists(self.file(name)):
            return None
        (agent, text, warnings), last = _require(self.file(name)), max(numbers, default=0)
        if last and _is_copy_of(self.copy(name, last), agent, text):
            return None if pinned else AgentVersion(last, agent, warnings=warnings)
        return None if pinned and int(number) != last + 1 else AgentVersion(last + 1, agent, text, warnings)


def _require(path: Path) -> tuple[AgentSpec, str, tuple[Problem, ...]]:
    agent, text, problems = read_agent(path)
    if agent is None:
        raise InvalidWorkflowError(path, problems)
    return agent, text, problems


def _is_copy_of(copy: Path, agent: AgentSpec, text: str) -> bool:
    """Whether the copy is of this agent. Mostly it is the same text, and need not be parsed."""
    try:
        kept = read_text(copy)
    except Unreadable:
        return False
    return kept == text or parse_agent(kept)[0] == agent

"""What Handrail needs to know of a test runner."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple, Self

from handrail.suite.project import Project
from handrail.suite.results import Case

REPORT = "TEST_REPORT"
"""The variable that names the file for a command's report."""


class Plan(NamedTuple):
    script: str
    files: Mapping[str, bytes] = {}
    """To plant in the view, such as a reporter."""


class Control(NamedTuple):
    """Tests that must fail."""

    files: Mapping[str, bytes]
    names: Sequence[str]
    """For each test, a part of the name under which it is reported."""


class Runner(ABC):
    name: ClassVar[str]
    language: ClassVar[str | None]
    """Of each language, the first runner that is found is used. None for a command that Handrail can't see into."""
    tests: ClassVar[tuple[str, ...]] = ()
    """The files that hold nothing but tests, as in .gitignore."""
    settings: ClassVar[tuple[str, ...]] = ()
    """The files that configure or start tests."""
    mixed: ClassVar[tuple[str, ...]] = ()
    """The files of which only a part is rig. One that is in `settings` too is put back if it has been deleted."""
    most_controls: ClassVar[int | None] = 3
    """Files with controls in one run, since a failure takes long to word. The baseline has them in every file."""

    command: str
    """As people and agents are shown it."""

    @classmethod
    def find(cls, project: Project) -> Self | None:
        """The runner, if the project uses it."""
        return None

    @classmethod
    def adapt(cls, command: str, project: Project) -> Self | None:
        """The runner, if a person's command is a call of it."""
        return None

    @property
    def has_report(self) -> bool:
        """Whether it must write a report. If not, and the baseline has none, only its exit status counts."""
        return True

    def named_rig(self, project: Project) -> set[str]:
        """Files of the rig that may have any name, because the runner's settings name them."""
        return set()

    def left_out(self, project: Project) -> list[str]:
        """The parts of its command that `plan` does not run, such as a linter."""
        return []

    @abstractmethod
    def plan(self, project: Project, only: Sequence[str] = ()) -> Plan:
        """A run that writes to `$TEST_REPORT` and goes on after a failure. `only` are files; it may run more."""

    def build_script(self, project: Project) -> str | None:
        """Compiles the tests and runs none, if later runs would be much quicker for a build that has no controls."""
        return None

    @abstractmethod
    def read(self, report: bytes, project: Project) -> list[Case]:
        """Raises `ReportError`."""

    @classmethod
    def control(cls, project: Project, path: str, name: str) -> Control | None:
        """Add tests that must fail to a file of tests. None if the file is not this runner's.

        `name` is a fresh word of lower-case letters, which each test's name must hold.
        """
        return None

    @classmethod
    def with_old_rig(cls, path: str, old: bytes, new: bytes) -> bytes | None:
        """A `mixed` file as in `new`, but with the rig of `old`, which is empty if there was no such file.

        It is `new` itself if the rig is the same in both. None if they can't be told apart: then all of `old` is used.
        """
        return None

"""A person's command that is no plain call of a runner, such as `make test`, `tox` or a script."""

from collections.abc import Sequence
from typing import Self

from handrail.suite.junit import read_junit
from handrail.suite.project import Project
from handrail.suite.results import Case
from handrail.suite.runners.base import REPORT, Plan, Runner


class Command(Runner):
    """It is run as it is. If it writes JUnit XML to `$TEST_REPORT`, that is read."""

    name = "command"
    language = None

    def __init__(self, command: str) -> None:
        self.command = command

    @classmethod
    def adapt(cls, command: str, project: Project) -> Self:
        return cls(command)

    @property
    def has_report(self) -> bool:
        return REPORT in self.command

    def plan(self, project: Project, only: Sequence[str] = ()) -> Plan:
        return Plan(self.command)

    def read(self, report: bytes, project: Project) -> list[Case]:
        return read_junit(report, project)

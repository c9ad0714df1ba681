"""A runner whose tool has no option for a whole report, so a small program drives the tool and writes one."""

import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Self

from pydantic import TypeAdapter, ValidationError

from handrail.suite.project import Project
from handrail.suite.results import Case, ReportError
from handrail.suite.runners.base import Plan, Runner
from handrail.suite.unique import with_unique_names

_VARIABLES = r"""(?:[A-Za-z_]\w*=(?:[\w./,:=@+-]|'[^']*'|"[^"\\`$]*")*[ ]+)*"""
_ARGUMENTS = r"""(?:[ \w./,:=@+^-]|'[^'\n]*'|"[^"\\`$\n]*")*"""


class DrivenRunner(Runner):
    """The driver, `NAME_driver.py`, runs in the sandbox on Handrail's own Python, with only the standard library."""

    options: ClassVar[str]
    """A pattern for each option that the driver can take, with its value after an `=`."""
    valued: ClassVar[str]
    """A pattern for the options whose value may be the next word."""

    def __init__(self, command: str, arguments: Sequence[str], variables: str = "") -> None:
        self.command, self._arguments, self._variables = command, arguments, variables

    @classmethod
    def adapt(cls, command: str, project: Project) -> Self | None:
        if not (call := re.fullmatch(rf"({_VARIABLES}){cls.name} +test(?= |\Z)({_ARGUMENTS})", command.strip())):
            return None
        words = iter(shlex.split(call[2]))
        arguments = [f"{it}={next(words, '')}" if re.fullmatch(cls.valued, it) else it for it in words]
        is_known = all(re.fullmatch(f"(?:{cls.valued})=.+|{cls.options}", it) for it in arguments)
        return cls(call[0], arguments, call[1]) if is_known else None

    def plan(self, project: Project, only: Sequence[str] = ()) -> Plan:
        driver = f".handrail-{self.name}-driver.py"
        words = [os.path.realpath(sys.executable), "-I", "-S", driver, *self._arguments, "--", *only]
        source = Path(__file__).with_name(f"{self.name}_driver.py").read_bytes()
        return Plan(self._variables + shlex.join(words), {driver: source})

    def read(self, report: bytes, project: Project) -> list[Case]:
        try:
            return with_unique_names(TypeAdapter(list[Case]).validate_json(report))
        except ValidationError:
            raise ReportError(f"It is not the report that Handrail writes for {self.name}.") from None

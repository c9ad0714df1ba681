"""The results of one run of a suite."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from handrail.base.errors import HandrailError
from handrail.base.values import Value

Outcome = Literal["passed", "failed", "skipped", "broken"]
"""A `broken` test never ran: its file could not be loaded or compiled, or its set-up failed."""


class Case(NamedTuple):
    name: str
    """Unique, readable, and the same from run to run."""
    outcome: Outcome
    file: str | None = None
    """Relative to the workspace."""
    message: str = ""
    """Why it did not pass."""


class ReportError(HandrailError):
    """A report that can't be read. The message is one sentence with the cause."""


FAILING = ("failed", "broken")


class Results(Value):
    cases: dict[str, Case] = {}
    """By name, without the controls."""
    fault: str | None = None
    """Why there are no cases, as a phrase that follows the command."""
    output: str = ""
    """The end of what the command printed, if there is a fault."""
    is_empty: bool = False
    """The runner worked, and found no tests."""
    has_report: bool = True
    """If not, the one case is the command itself."""
    controls: dict[str, Literal[Outcome, "missing"]] = {}
    """By file, the worst that became of a control in it."""
    names_control: bool = False
    """There is no report, but the command printed a control's name."""
    goes_on: bool = False
    """The command has been seen to go on after a failure, so controls can be planted in the same run."""
    written: tuple[str, ...] = ()
    """The view's files that were written while the suite ran, as people are shown them."""
    flaky: tuple[str, ...] = ()
    unproven: str | None = None

    def outcome(self, name: str) -> Literal[Outcome, "missing"]:
        return case.outcome if (case := self.cases.get(name)) else "missing"

    def having(self, *outcomes: str) -> list[Case]:
        return [it for it in self.cases.values() if it.outcome in outcomes]


def files_of(cases: Iterable[Case]) -> tuple[str, ...]:
    """The files to run for these tests. None at all, which means the whole suite, if one's file is not known."""
    files = [it.file for it in cases]
    return tuple(sorted({it for it in files if it})) if all(files) else ()

"""What a `tests` gate found, as it is logged and shown."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import Field

from handrail.base.text import counted, first_few, one_line
from handrail.base.values import Value

MAX_NAMES = 100
MAX_NAME_LENGTH = 300

Expect = Literal["green", "no_worse", "red"]


class Names(Value):
    """The first names of a list that may be long."""

    first: tuple[str, ...] = ()
    count: int = 0

    @classmethod
    def of(cls, names: Iterable[str]) -> Self:
        every = list(dict.fromkeys(names))
        return cls(first=tuple(one_line(it, MAX_NAME_LENGTH) for it in every[:MAX_NAMES]), count=len(every))

    def __bool__(self) -> bool:
        return self.count > 0

    def listed(self, most: int | None = 5) -> str:
        return first_few(self.first, most, total=self.count)


class TestFailure(Value):
    name: str
    how: Literal["failed", "broken", "missing", "skipped"] = Field(description="A `broken` test could not start")
    message: str = ""

    @property
    def words(self) -> str:
        how = {"broken": "could not start", "missing": "is missing", "skipped": "was skipped"}.get(self.how, self.how)
        return f"{self.name} {how}" + (f":\n{self.message}" if self.message else ".")


class TestSummary(Value):
    command: str
    expect: Expect = "green"
    has_report: bool = Field(True, description="False if only the command's exit status counts")
    problem: str | None = Field(None, description="Why the gate is shut. Null if it is open")
    failures: tuple[TestFailure, ...] = Field((), description="The first of the tests that shut the gate")
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    fixed: Names = Field(Names(), description="Failed at the run's start or at a `red` gate, and pass now")
    new: Names = Field(Names(), description="Did not exist at the run's start")
    pass_before: Names = Field(Names(), description="New, but pass on the old code too, so they show nothing")
    red: Names = Field(Names(), description="New, and seen to fail by this gate. They must pass later")
    failing_before: Names = Field(Names(), description="Failed at the run's start, and still do")
    flaky: Names = Field(Names(), description="Failed, then passed on the same files")
    changed: Names = Field(Names(), description="Files of tests and test settings that differ from the run's start")
    hidden: int = 0
    hidden_failed: int = 0
    notes: tuple[str, ...] = Field((), description="What this result does not prove")
    reused: bool = Field(False, description="Every result was known already, so the suite did not run")
    seconds: float = 0

    @property
    def counts(self) -> str:
        if not self.has_report:
            return "the command failed" if self.failed else "the command passed"
        others = {"failed": self.failed, "skipped": self.skipped}
        return ", ".join([f"{counted(self.passed, 'test')} passed", *(f"{n:,} {it}" for it, n in others.items() if n)])

    @property
    def feedback(self) -> str:
        """What an agent is told when the gate is shut."""
        return "\n\n".join(filter(None, [self.problem, *(it.words for it in self.failures)]))

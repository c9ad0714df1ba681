"""What is wrong with a workflow's file, and where."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from handrail.base.errors import UsageError
from handrail.base.values import Value
from handrail.workflow.hints import code

MAX_ERRORS = 100
MAX_WARNINGS = 5000
"""Each unknown key is compared with all the known ones, so a file full of them would be slow to list."""

Place = tuple[str | int, ...]
"""The keys and indexes that lead to a value in the frontmatter, such as `("stages", 1, "next", 0)`."""


class Problem(Value):
    level: Literal["error", "warning"]
    line: int
    """From 1. A problem with the file or folder as a whole is on line 1."""
    message: str
    path: Place = ()
    stage: str | None = None
    """The id of the stage that `path` leads into."""

    def describe(self, file: Path) -> str:
        return f"{file}:{self.line}: {self.level}: {self.message}"


class InvalidWorkflowError(UsageError):
    code = "invalid_workflow"

    def __init__(self, file: Path, problems: Iterable[Problem]) -> None:
        self.file, self.problems = file, tuple(problems)
        super().__init__("\n".join(problem.describe(file) for problem in self.problems))


class Unreadable(Exception):
    """Ends the reading of a file when nothing more can be learned from it."""

    def __init__(self, message: str, line: int = 1) -> None:
        super().__init__(message)
        self.problem = Problem(level="error", line=line, message=message)


class Findings:
    """Gathers the problems of one file, and gives each its line and its stage."""

    def __init__(self) -> None:
        self.lines: dict[Place, int] = {}
        self.stage_ids: dict[int, str] = {}
        self.written: dict[Place, Place] = {}
        """Where a file in another dialect has what is read as standing at a place."""
        self.problems: list[Problem] = []
        self.errors = 0

    def error(self, place: Place, message: str, line: int | None = None) -> None:
        if self.errors == MAX_ERRORS:
            last = max(problem.line for problem in self.problems)
            raise Unreadable(f"There are more than {MAX_ERRORS} errors. Mend these, then validate again.", last)
        self.errors += 1
        self._add("error", place, message, line)

    def warning(self, place: Place, message: str) -> None:
        if len(self.problems) - self.errors == MAX_WARNINGS:
            message = f"There are more than {MAX_WARNINGS:,} warnings. Mend these, then validate again."
            raise Unreadable(message, self.line(place))
        self._add("warning", place, message, None)

    def line(self, place: Place) -> int:
        """The value's line or, where the file leaves it out, the line of what would hold it."""
        place = place if place in self.lines else self._as_written(place)
        while place and place not in self.lines:
            place = place[:-1]
        return self.lines.get(place, 1)

    def _as_written(self, place: Place) -> Place:
        size = next((size for size in range(len(place), 0, -1) if place[:size] in self.written), 0)
        return (*self.written[place[:size]], *place[size:]) if size else place

    def _add(self, level: Literal["error", "warning"], place: Place, message: str, line: int | None) -> None:
        stage, message = None, message.replace(label(place), label(self._as_written(place)), 1)
        if len(place) > 1 and place[0] == "stages" and isinstance(place[1], int):
            stage = self.stage_ids.get(place[1])
            message = f"Stage {code(stage) if stage else place[1] + 1}: {message}"
        self.problems.append(
            Problem(level=level, line=line or self.line(place), message=message, path=place, stage=stage)
        )


def label(place: Place) -> str:
    """How a message names a value. Its stage is left out, because `Findings` puts that first."""
    if len(place) > 1 and place[0] in ("stages", "nodes"):
        place = place[2:]
    text = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)
    return code(text.removeprefix(".")) if text else "it"

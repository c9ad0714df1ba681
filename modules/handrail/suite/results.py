"""The results of one run of a suite."""

from typing import Literal, NamedTuple

from handrail.base.errors import HandrailError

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

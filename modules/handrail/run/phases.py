"""A visit is in exactly one phase, and `MOVES` lists every way from one phase to another.

The table has two readers. `decide` refuses an input whose move the visit's phase lacks. The fold looks up the phase
that a logged move leads to. Data that only one phase needs is a field of that phase.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from handrail.run.events import Author, CheckRan, CheckSkipped, Report, Reviewed, TestsRan


@dataclass(frozen=True)
class Phase:
    name: ClassVar[str]


@dataclass(frozen=True)
class Blocked(Phase):
    """Its `if` or its data could not be worked out, so it can only fail."""

    name = "blocked"
    fault: str


@dataclass(frozen=True)
class Opened(Phase):
    """The run has arrived at the stage, and no work has begun."""

    name = "opened"


@dataclass(frozen=True)
class Working(Phase):
    """Its agent has replied, a person has been asked, or the stages within it have begun."""

    name = "working"


@dataclass(frozen=True)
class Acting(Phase):
    """Its command or tool has been started, and has given no result."""

    name = "acting"


@dataclass(frozen=True)
class AtGate(Phase):
    """One report is on its way through the gate. Nothing that it has passed counts for a later report."""

    name = "at the gate"
    key: str
    report: Report
    checks: tuple[CheckRan, ...] = ()
    tests: TestsRan | None = None
    reviewing: bool = False
    review: Reviewed | None = None
    signed_by: str | None = None
    signed: str | None = None
    """The files in `$RUN_DIR` that the sign-off covers."""
    approved: bool = False
    """It is a `human` stage, and a person has said yes."""
    rechecks: tuple[CheckRan | TestsRan | CheckSkipped, ...] = ()
    """The checks of finished visits that it has dealt with."""
    review_began: str | None = None
    """The checkpoint at which its latest review began."""
    seen: tuple[str, ...] = ()
    """The checkpoints that its steps saw, in order, since the log last accounted for a difference."""
    repeats: tuple[Author, ...] = ()
    """Who has made it repeat steps, once for each time."""
    outdated: bool = False
    """A sibling or a check has changed files since its checks passed, too often for them to run again."""


@dataclass(frozen=True)
class Retrying(Phase):
    """A new try is due, after a failure or a resume."""

    name = "retrying"


@dataclass(frozen=True)
class Failed(Phase):
    """Its last try has failed. The visit stays active, because the run resumes there."""

    name = "failed"
    error: str


@dataclass(frozen=True)
class Ended(Phase):
    """The visit has moved to the run's history, or among its cancelled visits."""

    name = "ended"


Move = Literal["work", "act", "submit", "pass a step", "send back", "finish", "fail", "retry", "dismiss"]
"""`finish` ends a visit with its own result. `dismiss` ends it from outside: by a cancel, `on_error` or an override."""

_INTERRUPTIONS: dict[Move, type[Phase]] = {"fail": Failed, "retry": Retrying, "dismiss": Ended}

MOVES: dict[type[Phase], dict[Move, type[Phase]]] = {
    Blocked: _INTERRUPTIONS,
    Opened: {"work": Working, "act": Acting, "submit": AtGate, "finish": Ended, **_INTERRUPTIONS},
    Working: {"work": Working, "act": Acting, "submit": AtGate, "finish": Ended, **_INTERRUPTIONS},
    Retrying: {"work": Working, "act": Acting, "submit": AtGate, "finish": Ended, **_INTERRUPTIONS},
    Acting: {"work": Acting, "act": Acting, "finish": Ended, **_INTERRUPTIONS},
    AtGate: {
        "work": AtGate,
        "submit": AtGate,
        "pass a step": AtGate,
        "send back": Working,
        "finish": Ended,
        **_INTERRUPTIONS,
    },
    Failed: {"retry": Retrying, "dismiss": Ended},
    Ended: {},
}


def after(phase: Phase, move: Move, **data: Any) -> Phase:
    """The phase that the move leads to. A move that stays in the phase changes only the given fields."""
    if (to := MOVES[type(phase)].get(move)) is None:
        return phase
    if to is type(phase) and move != "submit":
        return to(**vars(phase) | data) if data else phase
    return to(**data)

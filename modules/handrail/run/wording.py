"""The words for a run's state, stages and spending, wherever Python prints them. The client's are in web/src/status."""

from collections.abc import Sequence

from handrail.base.events import Usage
from handrail.run.events import Reason, Refuser
from handrail.run.record import Outcome

_REASONS: dict[Reason, str] = {
    "max_rounds": "out of rounds",
    "rejected": "rejected",
    "budget": "over budget",
    "idle": "the agent went quiet",
    "paused": "paused",
    "cancelled": "cancelled",
    "blocked": "blocked",
}
REFUSERS: dict[Refuser, str] = {
    "protect": "the protected files",
    "check": "the check",
    "tests": "the tests",
    "reviewer": "the reviewer",
    "person": "a person",
}


def outcome_label(outcome: Outcome) -> str:
    return "passed by hand" if outcome == "overridden" else outcome


def state_label(state: str, reason: Reason | None) -> str:
    """Only a run that is stopped has a reason that adds anything."""
    return f"{state} ({_REASONS[reason]})" if state == "stopped" and reason else state


def repeated_steps(voids: Sequence[str]) -> str:
    """What a change of files has a gate do again."""
    return " and ".join(filter(None, (", ".join(voids[:-1]), *voids[-1:])))


def stage_label(workflow: str | None, name: str) -> str:
    """`workflow` is empty for a stage of the run's own."""
    return f"{workflow} › {name}" if workflow else name


def dollars(cost: float) -> str:
    return f"${cost:.4f}"


def spending(own: Usage, total: Usage | None = None) -> str:
    """`total` includes the run's earlier revisions."""
    words = f"{own.tokens:,} tokens" + ("" if own.cost is None else f", {dollars(own.cost)}")
    return f"{words} ({spending(total)} with earlier revisions)" if total and total.tokens != own.tokens else words

"""The `wait` kind of stage."""

from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from handrail.workflow.kinds.base import WHO, Faults, Look
from handrail.workflow.kinds.steps import Done, Move, RuleStage, VisitView
from handrail.workflow.parts import from_key
from handrail.workflow.terms import Expression


class WaitStage(RuleStage):
    """Waits for a time, or for an expression to hold."""

    look = Look(
        "Wait",
        "Waits for a time or a condition",
        icon="M4 12a8 8 0 1 0 16 0a8 8 0 1 0-16 0M12 8v4l3 2",
        start={"seconds": 60},
        gist=("until", "seconds"),
    )
    only_waits = True
    timeout_covers = "visit"
    wakes_after: ClassVar = from_key("seconds")
    awaited: ClassVar = from_key("until")

    kind: Literal["wait"] = Field(description=WHO)
    seconds: Annotated[float, Field(ge=0, le=10**9)] | None = Field(None, description="How long")
    until: Expression | None = Field(None, description="An expression")

    def step(self, visit: VisitView) -> Iterator[Move]:
        if self.until and visit.holds(self.until):
            yield Done(f"`{self.until}` is true.")
        elif self.seconds is not None and visit.has_waited(self.seconds):
            yield Done(f"Waited {self.seconds:g} s.")

    def errors(self) -> Faults:
        yield from super().errors()
        if (self.seconds is None) == (self.until is None):
            yield ("until",), "a wait needs exactly one of `seconds` and `until`. To limit `until`, use `timeout`."

    @property
    def purpose(self) -> str:
        return f"Wait until {self.until}" if self.seconds is None else f"Wait {self.seconds:g} s."

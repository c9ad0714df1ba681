"""The `loop` kind of stage."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.edges import Edge, Leads
from handrail.workflow.kinds.base import WHO, AnyStage, Faults, Look
from handrail.workflow.kinds.steps import (
    ContainerStage,
    Done,
    Fail,
    Move,
    Open,
    VisitView,
    fail_with,
    keep_busy,
    last_output,
    width_errors,
)
from handrail.workflow.parts import from_key
from handrail.workflow.shapes import LIST, NUMBER, OBJECT, Shape, record
from handrail.workflow.terms import Count, Expression, StageId


class LoopStage(ContainerStage):
    """Runs `body` like a branch, repeatedly."""

    look = Look("Loop", "Repeats its body", icon="M19 9a7.5 7.5 0 1 0 0 6M20 4v5h-5", gist=("for_each", "until"))
    item_source: ClassVar = from_key("for_each")

    kind: Literal["loop"] = Field(description=WHO)
    body: Annotated[StageId, Leads("inner", "each pass")] = Field(description="The body's first stage")
    until: Expression | None = Field(None, description="Worked out after each pass. When it is true, the loop ends")
    max_loops: Count = Field(10, description="With `until`: passes after which it has failed")
    for_each: Expression | None = Field(None, description="A list. The body sees each element as `item`")
    max_concurrency: Count = Field(1, description="With `for_each`: the most items at once")

    @property
    def track_kind(self) -> Literal["item", "pass"]:
        return "item" if self.for_each else "pass"

    @property
    def is_concurrent(self) -> bool:
        return self.for_each is not None and self.max_concurrency > 1

    def edges(self) -> list[Edge]:
        body, *others = super().edges()
        return [replace(body, when="each item") if self.for_each else body, *others]

    def step(self, visit: VisitView) -> Iterator[Move]:
        return self._next_items(visit) if self.for_each else self._next_pass(visit)

    def _next_items(self, visit: VisitView) -> Iterator[Move]:
        count = len(visit.items)
        if visit.finished == count:
            yield Done(f"Done for each item ({count}).", {"results": list(visit.outputs().values())})
        else:
            yield from keep_busy(visit, lambda _: self.body, count, count, self.max_concurrency)

    def _next_pass(self, visit: VisitView) -> Iterator[Move]:
        passes = visit.opened
        if tracks := visit.open_tracks():
            yield from fail_with(tracks)
        elif passes and self.until and visit.holds(self.until, loop_count=passes):
            yield Done(f"Its condition held after pass {passes}.", {"passes": passes, "last": last_output(visit)})
        elif passes - visit.opened_before >= self.max_loops:
            yield Fail(f"`{self.until}` did not hold within `max_loops` ({self.max_loops}).")
        else:
            yield Open(self.body)

    def can_take_over(self, old: AnyStage) -> bool:
        return isinstance(old, LoopStage) and old.for_each == self.for_each

    def output_shape(self, agent: AgentSpec | None) -> Shape:
        results = Shape(LIST.kind, items=OBJECT)
        return record({"results": results} if self.for_each else {"passes": NUMBER, "last": OBJECT})

    def errors(self) -> Faults:
        yield from super().errors()
        if (self.for_each is None) == (self.until is None):
            yield ("until",), "a loop needs exactly one of `until` and `for_each`. Write the one that ends it."
        yield from width_errors(self.max_concurrency)

    def warnings(self) -> Faults:
        yield from super().warnings()
        if (self.for_each is None) != (self.until is None):
            key, owner = ("max_loops", "until") if self.for_each else ("max_concurrency", "for_each")
            if getattr(self, key) != LoopStage.model_fields[key].default:
                yield (key,), f"`{key}` does nothing without `{owner}`. Remove it."

    @property
    def purpose(self) -> str:
        return f"For each of {self.for_each}" if self.for_each else f"Repeat until {self.until}"

    def skill_text(self, places: Mapping[str, str]) -> Iterator[str]:
        if self.for_each:
            yield f"For each `item` of `{self.for_each}`, do the steps from {places[self.body]} on."
        else:
            limit = f"It has failed after {self.max_loops} passes."
            yield f"Do the steps from {places[self.body]} on, and again until `{self.until}` holds. {limit}"

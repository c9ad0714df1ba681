"""The `parallel` kind of stage."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Literal

from pydantic import Field

from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.edges import Leads
from handrail.workflow.kinds.base import WHO, AnyStage, Faults, Look
from handrail.workflow.kinds.steps import (
    MAX_TRACKS,
    ContainerStage,
    Done,
    Move,
    Open,
    VisitView,
    keep_busy,
    width_errors,
)
from handrail.workflow.parts import Many
from handrail.workflow.shapes import OBJECT, Shape, record
from handrail.workflow.terms import Count, Join, StageId


class ParallelStage(ContainerStage):
    """Runs branches side by side, each from its stage to one with no `next`."""

    look = Look(
        "Parallel", "Runs branches side by side", icon="M12 3v17M5 20V9h14v11", start={"join": "all"}, gist=("join",)
    )

    kind: Literal["parallel"] = Field(description=WHO)
    branches: Annotated[Many[StageId], Leads("inner", "branch")] = Field(description="The first stage of each branch")
    join: Join = Field("all", description="How many branches it waits for")
    max_concurrency: Count | None = Field(None, description="The most branches at once; all if left out")

    @property
    def track_kind(self) -> Literal["branch"]:
        return "branch"

    @property
    def is_concurrent(self) -> bool:
        return self.join == "none" or min(len(self.branches), self.max_concurrency or 2) > 1

    @property
    def detaches(self) -> bool:
        return self.join == "none"

    def step(self, visit: VisitView) -> Iterator[Move]:
        branches = self.branches
        if self.join == "none":
            yield from map(Open, branches[visit.opened :])
            yield Done(f"Started {', '.join(branches)}.")
            return
        needed = len(branches) if self.join == "all" else 1 if self.join == "any" else self.join
        if visit.finished >= needed:
            outputs = {branches[index]: output for index, output in visit.outputs().items()}
            yield Done(f"Joined {', '.join(outputs)}.", {"branches": outputs})
        else:
            width = self.max_concurrency or len(branches)
            yield from keep_busy(visit, lambda index: branches[index], len(branches), needed, width)

    def can_take_over(self, old: AnyStage) -> bool:
        return isinstance(old, ParallelStage) and not self.detaches

    def output_shape(self, agent: AgentSpec | None) -> Shape:
        if self.detaches:
            return super().output_shape(agent)
        return record({"branches": record(dict.fromkeys(self.branches, OBJECT))})

    def errors(self) -> Faults:
        yield from super().errors()
        count = len(self.branches)
        if not count:
            yield ("branches",), "`branches` is empty. List the first stage of each branch."
        elif count > MAX_TRACKS:
            yield (
                ("branches",),
                f"it has {count} branches, and the limit is {MAX_TRACKS}. Use a `loop` with `for_each`.",
            )
        elif isinstance(self.join, int) and self.join > count:
            yield (
                ("join",),
                f"`join` waits for {self.join} branches, but it has only {count}. Lower it, or write `all`.",
            )
        if self.join == "none" and (self.max_concurrency or count) < count:
            yield ("max_concurrency",), "with `join: none` every branch starts at once. Remove `max_concurrency`."
        yield from width_errors(self.max_concurrency)

    @property
    def purpose(self) -> str:
        return f"Run the branches side by side, and wait for {self.join} of them."

    def skill_text(self, places: Mapping[str, str]) -> Iterator[str]:
        width = f", at most {self.max_concurrency} at once" if self.max_concurrency else ""
        join = "Go on without waiting" if self.detaches else f"Go on when {self.join} of them are done"
        yield f"Do the branches that begin at {', '.join(places[it] for it in self.branches)}{width}. {join}."

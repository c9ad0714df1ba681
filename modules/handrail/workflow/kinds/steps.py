"""The kinds of stage that need no I/O. Such a kind looks at its visit, and says which moves to make.

`handrail.run.advance` supplies the view, and turns the moves into events.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Protocol

from handrail.workflow.fields import FieldSpec
from handrail.workflow.kinds.base import AnyStage, EngineStage, Faults, Timed

MAX_TRACKS = 256
"""The most branches of one `parallel`, and the most items of one `loop` at once."""


@dataclass(slots=True)
class Done:
    """Leave the stage along `route`, or else along its first route."""

    summary: str
    output: Mapping[str, Any] = field(default_factory=dict)
    route: str | None = None
    variables: Mapping[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class Fail:
    """Fail this try. With `retry` false, the stage's `retries` are not used."""

    detail: str
    retry: bool = True


@dataclass(slots=True)
class Open:
    """Start a track within the visit, at the stage `entry`."""

    entry: str


@dataclass(slots=True)
class Call:
    """Start another workflow as a track within the visit."""

    workflow: str
    inputs: dict[str, Any]


@dataclass(slots=True)
class End:
    """End every track of the workflow: as done or, given a `failure`, as failed for that reason."""

    failure: str | None = None


Move = Done | Fail | Open | Call | End


class VisitView(Protocol):
    """What a stage may know of its own visit."""

    values: Mapping[str, Any]
    """The values of its `with`."""
    items: Sequence[Any]
    """The list that its `for_each` gave."""
    opened: int
    """How many tracks it has started."""
    opened_before: int
    """How many tracks it started in earlier tries."""
    finished: int
    """How many of its tracks have finished."""

    def outputs(self) -> dict[int, dict[str, Any]]:
        """The output of each track that has finished, by the track's number and in that order."""

    def holds(self, expression: str, loop_count: int | None = None) -> bool: ...

    def evaluate(self, expressions: Mapping[str, str]) -> dict[str, Any]: ...

    def has_waited(self, seconds: float) -> bool: ...

    def open_tracks(self) -> list[tuple[str, str | None]]:
        """For each track that has not finished, the id of the stage that it is at, and its error if it has failed."""

    def visits_left(self) -> int:
        """How many more visits the budget allows."""

    def call_depth(self) -> int:
        """How many workflows the visit is in, counting the run's own."""

    def inputs_of(self, workflow: str) -> Mapping[str, FieldSpec]: ...


class RuleStage(EngineStage):
    """A stage that the rules of a run move on by themselves."""

    moved_by_rules = True
    only_steers = True
    has_findings = False
    feedback_belongs_to: ClassVar[tuple[str, ...]] = ("agent", "chat", "report", "human")
    timeout_covers: ClassVar[Timed] = "nothing"

    def step(self, visit: VisitView) -> Iterator[Move]:
        """The moves to make now. With none, it is asked again whenever the run changes, and at `wakes_after`."""
        raise NotImplementedError

    @property
    def wakes_after(self) -> float | None:
        """The seconds after which it has a move to make, if time alone gives it one."""
        return None

    @property
    def awaited(self) -> str | None:
        """The expression that it waits for. It fails when nothing is left that could make that true."""
        return None


class ContainerStage(RuleStage):
    """A stage that runs other stages, in tracks of their own."""

    has_findings = True
    feedback_belongs_to = ()
    timeout_covers = "visit"

    @property
    def track_kind(self) -> Literal["branch", "pass", "item", "flow"]:
        """Branches run side by side, passes in turn, items each on their own data, and a flow is another workflow."""
        raise NotImplementedError

    @property
    def is_concurrent(self) -> bool:
        """Whether its tracks can run beside each other, or beside what follows it."""
        return False

    @property
    def detaches(self) -> bool:
        """Whether the run goes on without waiting for its tracks."""
        return False

    def can_take_over(self, old: AnyStage) -> bool:
        """Whether a visit that began with `old` can go on with this stage, after an amendment."""
        return False


def width_errors(max_concurrency: int | None) -> Faults:
    if (max_concurrency or 0) > MAX_TRACKS:
        yield ("max_concurrency",), f"`max_concurrency` can be {MAX_TRACKS} at most. Lower it."


def last_output(visit: VisitView) -> dict[str, Any]:
    return next(reversed(visit.outputs().values()), {})


def fail_with(tracks: list[tuple[str, str | None]]) -> Iterator[Move]:
    """Fail with the first track's error, once none of the tracks is still running."""
    if not tracks:
        yield Fail("It has too few branches to meet its `join`.", retry=False)
    elif all(error for _, error in tracks):
        yield Fail(f"Stage {tracks[0][0]} failed: {tracks[0][1]}")


def keep_busy(visit: VisitView, entry: Callable[[int], str], count: int, needed: int, width: int) -> Iterator[Move]:
    """Start more of `count` tracks while there is room. Once too many have failed, let the running ones finish."""
    tracks = visit.open_tracks()
    running = sum(1 for _, error in tracks if not error)
    if visit.finished + running + count - visit.opened < needed:
        yield from fail_with(tracks)
    else:
        # The budget is checked between steps, so one step must not go far past it.
        room = min(width - running, visit.visits_left() + 1)
        yield from (Open(entry(index)) for index in range(visit.opened, min(count, visit.opened + room)))

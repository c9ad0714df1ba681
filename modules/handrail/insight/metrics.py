"""Runs' tallies, added up by workflow, version and stage. docs/metrics.md defines each figure."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Self, TypeVar

from pydantic import Field

from handrail.base.values import Value
from handrail.runtime.projection import timestamp
from handrail.tracing.tally import RunTally, StageTally

K = TypeVar("K")
T = TypeVar("T")
VersionNumbers = Callable[[str], Mapping[str, int]]
"""From a workflow's name to the number of each published hash."""

HOUR, DAY = 3600, 86400


class Ratio(Value):
    value: float | None = Field(description="`part` over `whole`; null if there was nothing to count")
    part: float
    whole: int

    @classmethod
    def of(cls, part: float, whole: int) -> Self:
        return cls(value=part / whole if whole else None, part=part, whole=whole)


class Outcomes(Value):
    done: int = 0
    failed: int = 0
    stopped: int = 0
    amended: int = 0
    live: int = 0


class Rejections(Value):
    """By what refused the work."""

    protect: int = 0
    check: int = 0
    tests: int = 0
    reviewer: int = 0
    person: int = 0


class StageMetrics(Value):
    stage: str = Field(description="`workflow/stage` within a called workflow")
    name: str
    workflow: str = Field(description="Whose stage it is; empty for the run's own")
    error_rate: Ratio
    retries: int
    retry_amplification: Ratio
    p95_seconds: float | None
    rejections: Rejections


class RunMetrics(Value):
    runs: int
    outcomes: Outcomes
    completion_rate: Ratio
    stage_error_rate: Ratio
    person_rate: Ratio
    resume_success: Ratio
    p95_stage_seconds: float | None
    cost_per_run: Ratio = Field(description="In USD, over the ended runs whose every call has a known price")
    tokens_per_run: Ratio
    retries: int
    retry_amplification: Ratio
    rejections: int


class VersionMetrics(RunMetrics):
    workflow: str
    hash: str
    version: int | None = Field(description="Its number, if the library has published this hash")
    last_started_at: str
    stages: list[StageMetrics]

    @property
    def label(self) -> str:
        return f"{self.workflow}@{self.version}" if self.version else f"{self.workflow} {self.hash[:8]}"


class Period(Outcomes):
    start: str


class Metrics(Value):
    since: str
    until: str
    total: RunMetrics
    versions: list[VersionMetrics] = Field(description="By name, and then the one that ran last first")
    period_seconds: int
    periods: list[Period] = Field(description="Runs by the hour or the day, in UTC, in which they started")
    unreadable: int = Field(description="Conversations that are left out because their logs are damaged")


def add_up(runs: Sequence[RunTally], since: float, until: float, unreadable: int, numbers: VersionNumbers) -> Metrics:
    groups = _grouped(((run.workflow, run.hash), run) for run in sorted(runs, key=lambda it: -it.started_at))
    known = {name: numbers(name) for name in {name for name, _ in groups}}
    versions = [
        VersionMetrics(
            **dict(_figures(group)),
            workflow=name,
            hash=digest,
            version=known[name].get(digest),
            last_started_at=timestamp(group[0].started_at),
            stages=[_stage(*it) for it in _grouped(pair for run in group for pair in run.stages.items()).items()],
        )
        for (name, digest), group in groups.items()
    ]
    length = HOUR if until - since <= 2 * DAY else DAY
    periods = _grouped((int(min(run.started_at, until) // length), run.outcome) for run in runs)
    return Metrics(
        since=timestamp(since),
        until=timestamp(until),
        total=_figures(runs),
        versions=sorted(versions, key=lambda it: it.workflow.casefold()),
        period_seconds=length,
        periods=[
            Period(start=timestamp(number * length), **Counter[str](periods.get(number, ())))
            for number in range(int(since // length), int(until // length) + 1)
        ],
        unreadable=unreadable,
    )


def _figures(runs: Sequence[RunTally]) -> RunMetrics:
    ended = [run for run in runs if run.outcome in ("done", "failed", "stopped")]
    priced = [run for run in ended if run.priced]
    stages = _stage("", [stage for run in runs for stage in run.stages.values()])
    return RunMetrics(
        runs=len(runs),
        outcomes=Outcomes(**Counter[str](run.outcome for run in runs)),
        completion_rate=Ratio.of(sum(run.outcome == "done" for run in ended), len(ended)),
        stage_error_rate=stages.error_rate,
        person_rate=Ratio.of(sum(run.people > 0 for run in runs), len(runs)),
        resume_success=Ratio.of(sum(run.good_resumes for run in runs), sum(run.resumes for run in runs)),
        p95_stage_seconds=stages.p95_seconds,
        cost_per_run=Ratio.of(math.fsum(run.cost for run in priced), len(priced)),
        tokens_per_run=Ratio.of(sum(run.tokens for run in ended), len(ended)),
        retries=stages.retries,
        retry_amplification=stages.retry_amplification,
        rejections=sum(stages.rejections.model_dump().values()),
    )


def _stage(name: str, tallies: Sequence[StageTally]) -> StageMetrics:
    visits, rejections = sum(it.visits for it in tallies), Counter[str]()
    for it in tallies:
        if it.rejections:
            rejections.update(it.rejections)
    times = sorted(seconds for it in tallies for seconds in it.seconds)
    retries, first = sum(it.retries for it in tallies), next(iter(tallies), StageTally())
    return StageMetrics(
        stage=name,
        name=first.name,
        workflow=first.workflow,
        error_rate=Ratio.of(sum(it.errors for it in tallies), visits),
        retries=retries,
        retry_amplification=Ratio.of(visits + retries, visits),
        p95_seconds=times[math.ceil(len(times) * 95 / 100) - 1] if times else None,
        rejections=Rejections(**rejections),
    )


def _grouped(pairs: Iterable[tuple[K, T]]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups

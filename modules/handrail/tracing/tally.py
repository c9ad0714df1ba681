"""The counts of each run in a conversation's log. The list of runs shows them, and the metrics add them up."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from handrail.base.events import Claimed, Event, ModelUsed
from handrail.base.values import Value
from handrail.chat.events import CallStarted, HostJoined, PromptFixed
from handrail.run import events as e
from handrail.run.record import Recorder
from handrail.run.state import Run, RunState
from handrail.workflow.kinds import HumanStage

FORM = 3
"""Raise it with any change to what is counted: stored tallies of another form are counted again."""

_WORK = (PromptFixed, ModelUsed, CallStarted, e.EffectStarted, e.StageSurveyed, e.ReviewStarted, e.CheckRan, e.TestsRan)
"""What a writer logs only while it works. One that just takes a command and leaves logs none of it."""


class StageName(Value):
    name: str
    workflow: str = ""
    """Whose stage it is; empty for the run's own."""


@dataclass(slots=True)
class StageTally:
    name: str = ""
    workflow: str = ""
    visits: int = 0
    """The visits that finished, had an error, were rejected or were tried again."""
    errors: int = 0
    """The visits that had an error."""
    retries: int = 0
    rejections: dict[str, int] = field(default_factory=dict)
    seconds: list[float] = field(default_factory=list)


@dataclass(slots=True)
class RunTally:
    """The counts of one revision, with nothing of its parent's."""

    workflow: str
    hash: str
    started_at: float
    state: RunState = "running"
    run_id: str = ""
    at: StageName | None = None
    """The stage that the run is at, unless it is done."""
    people: int = 0
    """Requests to a person, and overrides."""
    resumes: int = 0
    """The resumes whose result is known."""
    good_resumes: int = 0
    cost: float = 0.0
    priced: bool = True
    tokens: int = 0
    stages: dict[str, StageTally] = field(default_factory=dict)

    @property
    def outcome(self) -> str:
        return "live" if self.state in ("running", "waiting") else self.state

    @property
    def retries(self) -> int:
        return sum(it.retries for it in self.stages.values())


def tally(events: Iterable[Event]) -> list[RunTally]:
    recorder, resumes = Recorder(), _Resumes()
    for event in events:
        recorder.apply(event)
        resumes.apply(event, recorder.runs.current)
    return [_count(recorder, run, resumes.results) for run in recorder.runs.all.values()]


def _count(recorder: Recorder, run: Run, resumes: Counter[tuple[str, bool]]) -> RunTally:
    notes, usage = recorder.notes[run.id], run.own_usage
    counts = RunTally(run.workflow.name, run.start.hash, notes.started_at, run.state, run.id, people=notes.requests)
    counts.at = StageName(name=run.visit.stage.name, workflow=run.visit.workflow) if run.active else None
    counts.tokens, counts.cost, counts.priced = usage.tokens, usage.cost or 0, notes.priced
    counts.good_resumes, counts.resumes = resumes[run.id, True], resumes[run.id, True] + resumes[run.id, False]
    for record, finished, errors, retries, rejected_by in recorder.contributions(run):
        name = f"{record.workflow}/{record.stage}" if record.workflow else record.stage
        stage = counts.stages.setdefault(name, StageTally(record.name, record.workflow))
        stage.visits += 1
        stage.errors += errors > 0
        stage.retries += retries
        for by in rejected_by:
            stage.rejections[by] = stage.rejections.get(by, 0) + 1
        # The other kinds take no time, only wait, or hold stages that are timed themselves.
        source = record.source.stage
        if finished and not (source.moved_by_rules or isinstance(source, HumanStage)):
            stage.seconds.append(round(notes.visits[record.visit].seconds, 3))
        counts.people += record.outcome == "overridden"
    return counts


class _Resumes:
    """A resume is good if a stage finishes before the run next ends. Taking over from a writer that died is one."""

    def __init__(self) -> None:
        self.results = Counter[tuple[str, bool]]()
        """By the run's id, and by whether the resume was good."""
        self._open: set[str] = set()
        self._hosted = self._worked = False

    def apply(self, event: Event, run: Run | None) -> None:
        fact = event.fact
        self._hosted |= isinstance(fact, HostJoined)
        if run is None:
            return
        after_crash = isinstance(fact, Claimed) and self._worked and not self._hosted and run.status == "running"
        if after_crash or isinstance(fact, e.RunResumed):
            self._judge(run, good=False)
            self._open.add(run.id)
        elif isinstance(fact, e.RunEnded) and fact.reason in ("paused", "cancelled"):
            self._open.discard(run.id)
        elif isinstance(fact, e.RunEnded | e.StageFinished):
            self._judge(run, good=run.status not in ("stopped", "failed"))
        if isinstance(fact, (*_WORK, Claimed, e.RunStarted)):
            self._worked = isinstance(fact, _WORK)

    def _judge(self, run: Run, *, good: bool) -> None:
        if run.id in self._open:
            self._open.remove(run.id)
            self.results[run.id, good] += 1

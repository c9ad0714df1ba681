"""From a conversation's log to the counts of each of its runs. `metrics.py` adds those up."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from handrail.app.hosting.events import HostJoined
from handrail.base.events import Claimed, Event, ModelUsed
from handrail.base.requests import FLAGS, Answered, Requested, Withdrawn
from handrail.chat.events import CallStarted, PromptFixed
from handrail.run import events as e
from handrail.run.fold import Runs
from handrail.run.state import Run, Visit

FORM = 1
"""Raise it with any change to what is counted: stored tallies of another form are counted again."""

Outcome = Literal["live", "done", "failed", "stopped", "amended"]

_UNTIMED = {"switch", "set", "end", "wait", "human", "parallel", "loop", "workflow"}
"""They take no time, only wait, or hold stages that are timed themselves."""
_WORK = (PromptFixed, ModelUsed, CallStarted, e.EffectStarted, e.StageSurveyed, e.ReviewStarted, e.CheckRan)
"""What a writer logs only while it works. One that just takes a command and leaves logs none of it."""


@dataclass(slots=True)
class StageTally:
    visits: int = 0
    """Those with at least one try that has ended."""
    errors: int = 0
    """Of those, the ones with an error."""
    tries: int = 0
    rejections: dict[str, int] = field(default_factory=dict)
    seconds: list[float] = field(default_factory=list)


@dataclass(slots=True)
class RunTally:
    """Of one revision, with nothing of its parent's."""

    workflow: str
    hash: str
    started_at: float
    outcome: Outcome = "live"
    people: int = 0
    """Requests to a person, and overrides."""
    resumes: int = 0
    """Those whose result is known."""
    good_resumes: int = 0
    cost: float = 0.0
    priced: bool = True
    tokens: int = 0
    stages: dict[str, StageTally] = field(default_factory=dict)


def tally(events: Iterable[Event]) -> list[RunTally]:
    counter = _Counter()
    for event in events:
        counter.apply(event)
    return list(counter.tallies.values())


class _Counter:
    """Times are read from the run's own clock, which stands while the run waits, is stopped or has no process."""

    def __init__(self) -> None:
        self.tallies: dict[str, RunTally] = {}
        self._runs = Runs()
        self._began: dict[tuple[str, str], float] = {}
        """When each visit did, by its first revision and its id, put forward by its waits for a person."""
        self._asked: dict[str, tuple[RunTally, tuple[str, str] | None, float]] = {}
        self._tried: set[tuple[str, str]] = set()
        self._erred: set[tuple[str, str]] = set()
        self._resuming: set[str] = set()
        self._hosted = False
        self._worked = False

    def apply(self, event: Event) -> None:
        fact, before = event.fact, self._runs.current
        parent = self._runs.all.get(fact.parent or "") if isinstance(fact, e.RunStarted) else None
        self._runs.apply(event)
        self._hosted |= isinstance(fact, HostJoined)
        if (run := self._runs.current) is None:
            return
        if isinstance(fact, e.RunStarted):
            self._start(run, parent, event.at)
        elif isinstance(fact, e.VisitFact):
            self._of_visit(run, before.active.get(fact.visit) if before else None, fact)
        else:
            self._of_run(run, event)
        if isinstance(fact, (*_WORK, Claimed, e.RunStarted)):
            self._worked = isinstance(fact, _WORK)

    def _start(self, run: Run, parent: Run | None, at: float) -> None:
        self.tallies[run.id] = RunTally(run.workflow.name, run.start.hash, at)
        if parent and (parent.live or (parent.status == "stopped" and parent.clock == at)):
            self.tallies[parent.id].outcome = "amended"
        for visit in run.active.values() if run.start.feedback else ():
            self._began[run.first_id, visit.id] = run.spent.seconds

    def _of_run(self, run: Run, event: Event) -> None:
        counts = self.tallies[run.id]
        match fact := event.fact:
            case ModelUsed(usage=usage) if run.in_turn:
                counts.cost += usage.cost or 0
                counts.priced &= usage.cost is not None
                counts.tokens += usage.tokens
            case Requested() if run.live:
                asker = fact.visit or (run.chat.id if run.chat else None)
                self._asked[fact.request.id] = counts, (run.first_id, asker) if asker else None, run.spent.seconds
                counts.people += 1
            case Answered(request_id=name) | Withdrawn(request_id=name) if name in self._asked:
                asking, visit, since = self._asked.pop(name)
                asking.people -= isinstance(fact, Answered) and fact.answer.by in FLAGS
                if visit in self._began:
                    self._began[visit] += run.spent.seconds - since
            case Claimed() if self._worked and not self._hosted and run.status == "running":
                self._resume(run)
            case e.RunResumed():
                counts.outcome = "live"
                self._resume(run)
            case e.RunEnded():
                counts.outcome = fact.status
                if fact.status == "failed" and run.chat:
                    self._try(run, run.chat, error=True)
                if fact.reason in ("paused", "cancelled"):
                    self._resuming.discard(run.id)
                self._judge_resume(run, good=fact.status == "done")

    def _of_visit(self, run: Run, visit: Visit | None, fact: e.VisitFact) -> None:
        key = run.first_id, fact.visit
        if isinstance(fact, e.StageOpened):
            self._began[key] = run.spent.seconds
        if visit is None:
            return
        match fact:
            case e.StageErrored():
                self._try(run, visit, error=True)
            case e.ReportRefused(by=by):
                rejections = self._try(run, visit).rejections
                rejections[by] = rejections.get(by, 0) + 1
            case e.StageFinished():
                overridden = fact.verdict == "override"
                self.tallies[run.id].people += overridden
                if (fact.status == "done" and not overridden) or (run.id, visit.id) not in self._tried:
                    self._try(run, visit)
                if visit.stage.kind not in _UNTIMED:
                    seconds = run.spent.seconds - self._began.pop(key, run.spent.seconds)
                    self._stage(run, visit).seconds.append(round(max(seconds, 0), 3))
                self._judge_resume(run, good=True)

    def _stage(self, run: Run, visit: Visit) -> StageTally:
        name = f"{visit.workflow}/{visit.stage.id}" if visit.workflow else visit.stage.id
        return self.tallies[run.id].stages.setdefault(name, StageTally())

    def _try(self, run: Run, visit: Visit, *, error: bool = False) -> StageTally:
        stage, key = self._stage(run, visit), (run.id, visit.id)
        stage.tries += 1
        stage.visits += key not in self._tried
        self._tried.add(key)
        if error and key not in self._erred:
            stage.errors += 1
            self._erred.add(key)
        return stage

    def _resume(self, run: Run) -> None:
        self._judge_resume(run, good=False)
        self._resuming.add(run.id)

    def _judge_resume(self, run: Run, *, good: bool) -> None:
        if run.id in self._resuming:
            self._resuming.remove(run.id)
            self.tallies[run.id].resumes += 1
            self.tallies[run.id].good_resumes += good

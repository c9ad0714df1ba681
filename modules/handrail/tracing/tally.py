"""From a conversation's log to the counts of each of its runs.

The list of runs, the timeline and the receipt show these counts, and `metrics.py` adds them up.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from handrail.base.events import Claimed, Event, ModelUsed
from handrail.base.requests import FLAGS, Answered, Requested, Withdrawn
from handrail.base.values import Value
from handrail.chat.events import CallStarted, HostJoined, PromptFixed
from handrail.run import events as e
from handrail.run.fold import Runs
from handrail.run.state import Run, RunState, Visit

FORM = 2
"""Raise it with any change to what is counted: stored tallies of another form are counted again."""

_UNTIMED = {"switch", "set", "end", "wait", "human", "parallel", "loop", "workflow"}
"""They take no time, only wait, or hold stages that are timed themselves."""
_WORK = (PromptFixed, ModelUsed, CallStarted, e.EffectStarted, e.StageSurveyed, e.ReviewStarted, e.CheckRan)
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
    """Those with a try that has ended, or with a retry."""
    errors: int = 0
    """Of those, the ones with an error."""
    retries: int = 0
    """How often work on a visit began again after an error or a rejection."""
    rejections: dict[str, int] = field(default_factory=dict)
    seconds: list[float] = field(default_factory=list)


@dataclass(slots=True)
class RunTally:
    """Of one revision, with nothing of its parent's."""

    workflow: str
    hash: str
    started_at: float
    state: RunState = "running"
    run_id: str = ""
    at: StageName | None = None
    """The stage that it is at, unless it is done."""
    people: int = 0
    """Requests to a person, and overrides."""
    resumes: int = 0
    """Those whose result is known."""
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

    @property
    def rejections(self) -> int:
        return sum(sum(it.rejections.values()) for it in self.stages.values())


def tally(events: Iterable[Event]) -> list[RunTally]:
    counts = RunCounts()
    for event in events:
        counts.apply(event)
    return [counts.of(run) for run in counts.runs.all.values()]


class RunCounts:
    """The fold behind `tally`.

    Times are read from the run's own clock, which stands while the run waits, is stopped or has no process.
    """

    def __init__(self) -> None:
        self.runs = Runs()
        self._tallies: dict[str, RunTally] = {}
        self._began: dict[tuple[str, str], float] = {}
        """When each visit did, by its first revision and its id, put forward by its waits for a person."""
        self._asked: dict[str, tuple[RunTally, tuple[str, str] | None, float]] = {}
        self._between_tries: set[tuple[str, str]] = set()
        """The visits whose last try ended in an error or a rejection, by first revision and id."""
        self._retries = Counter[tuple[str, str]]()
        self._tried: set[tuple[str, str]] = set()
        self._erred: set[tuple[str, str]] = set()
        self._resuming: set[str] = set()
        self._hosted = False
        self._worked = False

    def of(self, run: Run) -> RunTally:
        counts = self._tallies[run.id]
        counts.state, counts.tokens, counts.cost = run.state, run.own_usage.tokens, run.own_usage.cost or 0
        counts.at = StageName(name=run.visit.stage.name, workflow=run.visit.workflow) if run.active else None
        return counts

    def retries_of(self, run: Run, visit: str) -> int:
        """In this revision and the earlier ones."""
        return sum(self._retries[it.id, visit] for it in self.runs.revisions_to(run))

    def apply(self, event: Event) -> None:
        fact, before = event.fact, self.runs.current
        self.runs.apply(event)
        self._hosted |= isinstance(fact, HostJoined)
        if (run := self.runs.current) is None:
            return
        if isinstance(fact, e.RunStarted):
            self._start(run, event.at)
        elif isinstance(fact, e.VisitFact):
            self._of_visit(run, before.active.get(fact.visit) if before else None, fact)
        else:
            self._of_run(run, event)
        if isinstance(fact, (*_WORK, Claimed, e.RunStarted)):
            self._worked = isinstance(fact, _WORK)

    def _start(self, run: Run, at: float) -> None:
        self._tallies[run.id] = RunTally(run.workflow.name, run.start.hash, at, run_id=run.id)
        for visit in run.active.values() if run.start.feedback else ():
            self._began[run.first_id, visit.id] = run.spent.seconds

    def _of_run(self, run: Run, event: Event) -> None:
        counts = self._tallies[run.id]
        match fact := event.fact:
            case ModelUsed() if run.in_turn:
                counts.priced &= fact.usage.cost is not None
                if replying := run.replying(fact):
                    self._work_on(run, replying)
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
                self._resume(run)
            case e.RunEnded():
                if fact.status == "failed" and run.chat:
                    self._fail_try(run, run.chat)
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
                self._fail_try(run, visit)
            case e.ReportRefused():
                self._fail_try(run, visit, rejected_by=fact.by)
            case e.StageFinished():
                overridden = fact.verdict == "override"
                self._tallies[run.id].people += overridden
                if fact.status == "done" and not overridden:
                    self._work_on(run, visit)
                stage = self._count(run, visit)
                if visit.stage.kind not in _UNTIMED:
                    seconds = run.spent.seconds - self._began.pop(key, run.spent.seconds)
                    stage.seconds.append(round(max(seconds, 0), 3))
                self._judge_resume(run, good=True)
            case e.EffectStarted() | e.ReportMade() | e.ReviewStarted() | e.ScopeOpened():
                self._work_on(run, visit)

    def _count(self, run: Run, visit: Visit) -> StageTally:
        """Counts the visit among its stage's, once."""
        name = f"{visit.workflow}/{visit.stage.id}" if visit.workflow else visit.stage.id
        stage = self._tallies[run.id].stages.setdefault(name, StageTally(visit.stage.name, visit.workflow))
        stage.visits += (run.id, visit.id) not in self._tried
        self._tried.add((run.id, visit.id))
        return stage

    def _work_on(self, run: Run, visit: Visit) -> None:
        if (run.first_id, visit.id) in self._between_tries:
            self._between_tries.remove((run.first_id, visit.id))
            self._count(run, visit).retries += 1
            self._retries[run.id, visit.id] += 1

    def _fail_try(self, run: Run, visit: Visit, rejected_by: str | None = None) -> None:
        self._work_on(run, visit)
        self._between_tries.add((run.first_id, visit.id))
        stage = self._count(run, visit)
        if rejected_by:
            stage.rejections[rejected_by] = stage.rejections.get(rejected_by, 0) + 1
        else:
            stage.errors += (run.id, visit.id) not in self._erred
            self._erred.add((run.id, visit.id))

    def _resume(self, run: Run) -> None:
        self._judge_resume(run, good=False)
        self._resuming.add(run.id)

    def _judge_resume(self, run: Run, *, good: bool) -> None:
        if run.id in self._resuming:
            self._resuming.remove(run.id)
            self._tallies[run.id].resumes += 1
            self._tallies[run.id].good_resumes += good

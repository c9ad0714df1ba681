"""From events to the state of runs. Nothing is decided here: see `rules.py`."""

from collections.abc import Iterable
from dataclasses import replace

from handrail.base.events import MAIN, Claimed, Event, Fact, ModelUsed, TurnEnded
from handrail.base.requests import Answered, Requested, Withdrawn
from handrail.run import events as e
from handrail.run.state import Attempt, Finished, Run, Visit


class Runs:
    """A conversation's runs. `current` is the one that was started or resumed last."""

    def __init__(self) -> None:
        self.all: dict[str, Run] = {}
        self._current = ""

    @property
    def current(self) -> Run | None:
        return self.all.get(self._current)

    @property
    def live(self) -> Run | None:
        return run if (run := self.current) and run.live else None

    def apply(self, event: Event) -> None:
        fact = event.fact
        if isinstance(fact, e.RunStarted):
            self.all[fact.run_id] = Run(fact, clock=event.at, moved_seq=event.seq, start_seq=event.seq)
        if isinstance(fact, e.RunStarted | e.RunResumed):
            self._current = fact.run_id
        if isinstance(fact, TurnEnded):
            self.all |= {run.id: replace(run, in_turn=False) for run in self.all.values() if run.end and run.in_turn}
        if run := self.current:
            self.all[run.id] = apply(run, event)


def preview(run: Run, facts: Iterable[Fact]) -> Run:
    """The run as it would be once `facts` were logged."""
    for fact in facts:
        run = apply(run, Event(run.moved_seq, run.clock, fact))
    return run


def apply(run: Run, event: Event) -> Run:
    fact = event.fact
    if isinstance(fact, ModelUsed | e.RunFact | Claimed | Requested | Answered | Withdrawn):
        run = _tick(run, event)
    match fact:
        case ModelUsed() if run.in_turn:
            return _count(run, fact)
        case Requested(request=request) if run.live:
            return replace(run, waits=run.waits | {request.id})
        case Answered(request_id=request_id) | Withdrawn(request_id=request_id):
            return replace(run, waits=run.waits - {request_id})
        case e.StageSkipped(stage=stage):
            return replace(run, skipped=(*(other for other in run.skipped if other != stage), stage))
        case e.StageOpened():
            return _open(run, fact, event.seq)
        case e.StageFinished():
            visit = next(visit for visit in run.active if visit.id == fact.visit)
            history = (*run.history, Finished(visit, fact.report, fact.verdict))
            return replace(run, active=tuple(other for other in run.active if other is not visit), history=history)
        case e.VisitFact():
            return _on_visit(run, fact)
        case e.RunEnded():
            active = tuple(replace(visit, attempt=None) for visit in run.active)
            return replace(run, end=fact, active=active, moved_seq=event.seq)
        case e.RunResumed(fresh=fresh):
            run = replace(run, end=None, in_turn=True, resumes=run.resumes + 1, moved_seq=event.seq)
            return _forgive(run) if fresh else run
    return run


def _tick(run: Run, event: Event) -> Run:
    """Time counts while the run is being worked on: not while it waits, nor between a crash and the next claim."""
    if run.status != "running" or isinstance(event.fact, Claimed):
        return replace(run, clock=event.at)
    seconds = run.spent.seconds + max(event.at - run.clock, 0)
    return replace(run, clock=event.at, spent=replace(run.spent, seconds=seconds))


def _count(run: Run, used: ModelUsed) -> Run:
    active = run.active
    if run.live and used.thread == MAIN and used.purpose == "reply":
        visit = run.visit
        active = (replace(visit, rounds=visit.rounds + 1, reminders=0 if used.calls else visit.reminders), *active[1:])
    return replace(run, active=active, spent=replace(run.spent, usage=run.spent.usage + used.usage))


def _open(run: Run, opened: e.StageOpened, seq: int) -> Run:
    visit = Visit(opened.visit, run.workflow.stage(opened.stage), opened.scope, seq)
    return replace(
        run,
        active=(*run.active, visit),
        skipped=tuple(stage for stage in run.skipped if stage != opened.stage),
        moved_seq=seq,
        spent=replace(run.spent, steps=run.spent.steps + 1),
    )


def _forgive(run: Run) -> Run:
    active = tuple(replace(visit, rounds=0, rejections=0, reminders=0) for visit in run.active)
    return replace(run, active=active, forgiven=replace(run.spent, steps=run.spent.steps - len(active)))


def _on_visit(run: Run, fact: e.VisitFact) -> Run:
    for visit in run.active:
        if visit.id == fact.visit:
            if isinstance(fact, e.StageSurveyed) and fact.protected:
                run = replace(run, baselines={visit.stage.id: fact.protected, **run.baselines})
            return replace(run, active=tuple(_change(v, fact) if v is visit else v for v in run.active))
    return run


def _change(visit: Visit, fact: e.VisitFact) -> Visit:
    attempt = visit.attempt
    match fact:
        case e.StageSurveyed(files=files):
            return replace(visit, surveyed=True, files=files)
        case e.Reminded():
            return replace(visit, reminders=visit.reminders + 1)
        case e.Worked():
            return replace(visit, reminders=0)
        case e.ReportMade(key=key, report=report):
            return replace(visit, attempt=Attempt(key, report), last_report=report)
        case e.CheckRan() if attempt:
            return replace(visit, attempt=replace(attempt, checks=(*attempt.checks, fact)))
        case e.ReviewStarted() if attempt:
            return replace(visit, attempt=replace(attempt, reviewing=True))
        case e.Reviewed() if attempt:
            return replace(visit, attempt=replace(attempt, reviewing=False, review=fact))
        case e.SignedOff(by=by) if attempt:
            return replace(visit, attempt=replace(attempt, signed_by=by))
        case e.ReportRefused(by=by):
            rejections = visit.rejections + (by == "reviewer")
            return replace(visit, attempt=None, refusals=(*visit.refusals, fact), rejections=rejections)
    return visit

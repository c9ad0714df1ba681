"""From events to the state of runs. Nothing is decided here: see `decide.py`."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from handrail.base.events import Claimed, Event, Fact, ModelUsed, TurnEnded, TurnStarted, Usage
from handrail.base.requests import Answered, Requested, Withdrawn
from handrail.run import baselines, earlier_effects, spending
from handrail.run import events as e
from handrail.run import fold_visits as visits
from handrail.run.changes import ChangeLog, FilesChanged, FilesUndone, RunEndedOn
from handrail.run.frozen import replace
from handrail.run.rewind import rewind
from handrail.run.state import ROOT, Run, Scope, Visit
from handrail.workflow.kinds import ContainerStage

WITHIN_RUN = (e.VisitFact, e.ScopeClosed, e.StageSkipped)
"""Facts that only this fold reads. A long run is nearly all of these, so they take a short cut."""


class Folded(list[Fact]):
    """The facts of a commit, with the run that the first `length` of them fold to. Those are all `WITHIN_RUN`."""

    def __init__(self, facts: Iterable[Fact], length: int, run: Run) -> None:
        super().__init__(facts)
        self.length = length
        self.run = run


class Runs:
    """A conversation's runs. `current` is the one that was started or resumed last."""

    def __init__(self) -> None:
        self.all: dict[str, Run] = {}
        self.changes = ChangeLog()
        self.check_writes: list[baselines.CheckWrote] = []
        self._current = ""
        self._in_turn = False
        self._last_end: tuple[str, float] | None = None
        self._cached: Folded | None = None

    @property
    def current(self) -> Run | None:
        return self.all.get(self._current)

    @property
    def live(self) -> Run | None:
        return run if (run := self.current) and run.live else None

    def revisions_to(self, run: Run) -> list[Run]:
        """From its first revision to itself."""
        line = [run]
        while parent := self.all.get(line[-1].start.parent or ""):
            line.append(parent)
        return line[::-1]

    def cache(self, facts: list[Fact]) -> None:
        """If deciding the next commit has folded it too, keep that state, so that it need not be folded again."""
        self._cached = facts if isinstance(facts, Folded) else None

    def apply_cached(self, events: Sequence[Event]) -> int:
        """How many of the events that accounts for. 0 if they are other facts, as after a secret was masked."""
        cached, self._cached = self._cached, None
        if not (cached and cached.length and list(map(id, cached)) == [id(event.fact) for event in events]):
            return 0
        self.all[self._current] = cached.run
        return cached.length

    def apply(self, event: Event) -> None:
        fact = event.fact
        if fact.INTENT:
            self.changes.note_intent(event.seq)
        if isinstance(fact, WITHIN_RUN) and (run := self.all.get(self._current)):
            self.all[self._current] = visits.apply(as_of(run, event.at), fact, event.seq)
            return
        self.changes.apply(event)
        if isinstance(fact, FilesUndone) and (run := self.current):
            undos = (it for it, _ in self.changes.undone if it.cause == "undo" and it.run_id == run.id)
            self.all[run.id] = replace(run, files_undone=frozenset(name for it in undos for name in it.visits))
        if isinstance(fact, baselines.CheckWrote):
            self.check_writes.append(fact)
        if isinstance(fact, e.RunStarted):
            parent = self.all.get(fact.parent or "")
            run = begin(fact, event.seq, event.at, parent)
            if fact.is_restart and not parent and self.current:
                run = baselines.after_restart(earlier_effects.after_restart(run, self.current), self.current)
            self.all[fact.run_id] = run
            if parent and self._last_end == (parent.id, event.at):  # It ended in this very commit.
                self.all[parent.id] = replace(parent, amended=True)
        if isinstance(fact, e.RunEnded):
            self._last_end = fact.run_id, event.at
        if isinstance(fact, e.RunStarted | e.RunResumed):
            self._current = fact.run_id
        if isinstance(fact, TurnStarted | TurnEnded):
            self._in_turn = isinstance(fact, TurnStarted)
            over = (run for run in self.all.values() if run.end and (run.in_turn or run.owes_turn))
            self.all |= {run.id: replace(run, in_turn=False, owes_turn=False) for run in over}
        if run := self.current:
            run = apply(run, event)
            if isinstance(fact, e.RunEnded) and not self._in_turn:
                run = replace(run, in_turn=False, owes_turn=fact.status == "done" and run.start.started_by == "agent")
            self.all[run.id] = run


def begin(started: e.RunStarted, seq: int = 0, at: float = 0, parent: Run | None = None) -> Run:
    """A revision goes on from where its parent stood, under its own definition; after feedback, from further back."""
    if parent is None:
        root = Scope(id=ROOT, kind="flow", flow=ROOT, inputs=started.inputs)
        return Run(
            start=started,
            clock=at,
            moved_seq=seq,
            scopes={ROOT: root},
            start_seq=seq,
            began=at,
            first_id=started.run_id,
        )
    if feedback := started.feedback:
        about = next(done for done in reversed(parent.history) if done.visit.id == feedback.visit)
        parent = replace(rewind(parent, feedback.starts), corrections=(*parent.corrections, (feedback, about)))
    amended = {name: (seq, value) for name, value in started.vars.items()}
    parent = replace(parent, amended_vars={**parent.amended_vars, **amended}, amended=False, own_usage=Usage())
    root = replace(parent.scopes[ROOT], inputs=started.inputs, vars={**parent.scopes[ROOT].vars, **started.vars})
    run = replace(parent, start=started, start_seq=seq, scopes={**parent.scopes, ROOT: root})
    run = replace(run, active={name: _revised(run, visit) for name, visit in run.active.items()})
    return _resume(run, Event(seq, at, started), fresh=started.feedback is not None)


def as_started(facts: Sequence[Fact]) -> Run:
    """The run that the facts of a `Start` begin, before any of them has moved it."""
    assert isinstance(facts[0], e.RunStarted)
    return begin(facts[0])


def _revised(run: Run, visit: Visit) -> Visit:
    """A stage that holds others takes its new definition where it stands. Any other that has changed starts over."""
    if isinstance(visit.stage, ContainerStage):
        with suppress(KeyError):
            stage = run.definition(visit.scope).workflow.stage(visit.stage.id)
            return replace(visit, stage=stage) if stage.kind == visit.stage.kind else visit
    return visit


def preview(run: Run, facts: Iterable[Fact], seq: int = 0) -> Run:
    """The run as it would be once `facts` were logged after event `seq`."""
    for number, fact in enumerate(facts, seq + 1):
        if isinstance(fact, WITHIN_RUN):
            run = visits.apply(run, fact, number)
        else:
            run = _fold(run, Event(number, run.clock, fact))
    return run


def apply(run: Run, event: Event) -> Run:
    if isinstance(event.fact, Claimed):
        return replace(run, clock=event.at)  # Nobody worked on it since its last writer left, or crashed.
    if isinstance(event.fact, e.RunFact | ModelUsed | Requested | Answered | Withdrawn):
        run = as_of(run, event.at)
    return _fold(run, event)


def as_of(run: Run, now: float) -> Run:
    """The run at a time after its latest event. That time counts as spent unless the run was waiting."""
    if now == run.clock:
        return run
    if run.status != "running":
        return replace(run, clock=now)
    seconds = max(now - run.clock, 0)
    calls = {scope: replace(it, seconds=it.seconds + seconds) for scope, it in run.calls.items()}
    spent = replace(run.spent, seconds=run.spent.seconds + seconds)
    return replace(run, clock=now, worked_until=now, spent=spent, calls=calls)


def _fold(run: Run, event: Event) -> Run:
    match fact := event.fact:
        case ModelUsed() if run.in_turn:
            return _count(run, fact)
        case Requested() if run.live:
            if visit := run.active.get(fact.visit or ""):
                run = replace(run, active={**run.active, visit.id: visits.moved(visit, "work")})
            return replace(run, waits={**run.waits, fact.request.id: fact.visit})
        case Answered(request_id=name) | Withdrawn(request_id=name) if name in run.waits:
            return replace(run, waits={key: it for key, it in run.waits.items() if key != name}, settled=None)
        case e.Addressed() if visit := run.active.get(fact.visit):
            told = replace(visit, messages=(*visit.messages, fact.text))
            return replace(run, active={**run.active, visit.id: told})
        case FilesChanged() if fact.uncovered and fact.by != "check" and run.status != "done":
            return replace(run, checkpoint="" if fact.count else run.checkpoint, uncovered_seq=event.seq)
        case FilesChanged() | FilesUndone() if fact.count and run.status != "done":
            return replace(run, checkpoint="")
        case RunEndedOn() if fact.run_id == run.id:
            return replace(run, equivalent=fact.equivalent)
        case e.RunSettled():
            return replace(run, settled=fact)
        case e.RunEnded():
            active = {name: visits.moved(visit, "send back") for name, visit in run.active.items()}
            if fact.status == "failed" and (chat := run.chat):
                active[chat.id] = visits.with_failure(active[chat.id], fact.detail or "")
            if fact.blocked in active:
                active[fact.blocked] = replace(active[fact.blocked], blocked_seq=event.seq)
            return replace(run, end=fact, active=active, moved_seq=event.seq if run.chat else run.moved_seq)
        case e.RunResumed():
            return _resume(run, event, fresh=fact.fresh, anew=not (run.end and run.end.by == "agent"))
        case e.RunReleased():
            return replace(run, released=True)
    return run


def _count(run: Run, used: ModelUsed) -> Run:
    active = run.active
    if visit := run.replying(used):
        counted = replace(
            visits.moved(visit, "work"), rounds=visit.rounds + 1, reminders=0 if used.calls else visit.reminders
        )
        active = {**active, visit.id: counted}
    spent = replace(run.spent, usage=run.spent.usage + used.usage)
    calls = run.calls and spending.charged_for(run, used)
    return replace(run, active=active, spent=spent, own_usage=run.own_usage + used.usage, calls=calls)


def _resume(run: Run, event: Event, *, fresh: bool, anew: bool = False) -> Run:
    """What had failed is tried again; with `fresh` or `anew`, so is what was stopped. A timer goes on as it was."""
    active = {}
    for name, visit in run.active.items():
        if visit.error or ((fresh or anew) and not visit.stage.only_waits):
            visit = replace(visits.tried_anew(visit, event.at), errors=0, opened_before=visit.opened_before)
        if fresh:
            visit = replace(visit, rounds=0, rejections=0, reminders=0, opened_before=visit.opened)
        active[name] = visit
    budget_baseline = replace(run.spent, steps=run.spent.steps - len(active)) if fresh else run.budget_baseline
    return replace(
        run,
        end=None,
        released=False,
        equivalent=(),
        in_turn=True,
        settled=None,
        resumes=run.resumes + 1,
        moved_seq=event.seq,
        clock=event.at,
        active=active,
        budget_baseline=budget_baseline,
        calls=spending.renewed(run) if fresh else run.calls,
    )

"""The record of a visit: its outcome, phase, tries, gate results, times and cost. Every view of a run draws from it.

`records_of` needs only a run's state, so a snapshot or a dry run can use it. Times, cost and people's answers would
slow down each step if the state held them, so a `Recorder` collects those from the log.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest
from typing import Any, Literal, NamedTuple, TypeVar

from handrail.base.events import Event, ModelUsed, Usage
from handrail.base.requests import FLAGS, WORKFLOW_SCOPE, Answer, Answered, Endorsed, Request, Requested, Withdrawn
from handrail.base.values import Value
from handrail.run import events as e
from handrail.run.fold import Runs
from handrail.run.phases import AtGate, Ended
from handrail.run.rechecks import Recheck
from handrail.run.state import Finished, Run, RunState, Visit, VisitState

View = TypeVar("View", bound=Value)
Outcome = Literal[VisitState, "overridden"]
"""What a visit is labelled with: its state, unless a person passed it by hand."""
Cause = Literal["start", "amendment", "feedback"]


def outcome_of(ending: Finished | e.StageFinished) -> Outcome:
    return "overridden" if ending.verdict == "override" else ending.status


def cause_of(started: e.RunStarted) -> Cause:
    """What began a revision."""
    return "feedback" if started.feedback else "amendment" if started.parent else "start"


def is_reused(run: Run, done: Finished) -> bool:
    """Whether an earlier revision of the run did the visit."""
    return done.seq < run.start_seq


def retries_of(visit: Visit) -> int:
    """How often work on the visit began again after an error or a rejection."""
    return len(visit.failures) + len(visit.refusals) - visit.between_tries


class Track(Value):
    """A branch, a pass, an item or a called workflow: the visit that opened it, and its number there, from 0."""

    visit: str
    number: int


def tracks_around(scope: str) -> list[Track]:
    """The tracks that a scope lies in, the outermost first."""
    steps = (step.partition(".") for step in scope.split("/")[1:])
    return [Track(visit=visit, number=int(number)) for visit, _, number in steps]


class CheckResult(Value):
    command: str
    exit_code: int | None
    """None if it ran out of time."""
    output: str
    checkpoint: str | None = None
    """The files that it saw."""
    origin: e.CheckOrigin | None = None
    """Whose check it is, if it was run again here: at a join, or before `done`."""
    files_changed: bool = False
    """Files have changed since it last passed, so it says nothing sure of them as they are."""


def _checks_of(run: Run, gate: AtGate, done: Finished | None) -> Iterator[CheckResult]:
    for number, ran in enumerate((*gate.checks, *gate.rechecks)):
        if isinstance(ran, e.CheckRan):
            passed = None
            if done and done.checkpoint:
                again = ran.origin and run.rechecked.get((ran.origin.visit, ran.origin.number))
                passed = again if ran.origin else Recheck(done, number).last_pass(run)
            same = None, run.checkpoint, *run.equivalent
            changed = passed and (passed.checkpoint not in same or passed.seq < run.uncovered_seq)
            yield CheckResult(**dict(ran), files_changed=bool(changed))


class VisitRecord:
    """One visit as a revision of its run has it. The gate's results are those of the visit's latest report."""

    def __init__(self, run: Run, source: Visit | Finished) -> None:
        self.done = done = source if isinstance(source, Finished) else None
        self.source = visit = source.visit if isinstance(source, Finished) else source
        self.visit, self.parent, self.workflow = visit.id, visit.parent, visit.workflow
        self.stage, self.name, self.kind = visit.stage.id, visit.stage.name, visit.stage.kind
        self.is_active = visit.id in run.active
        self.phase = visit.phase.name if self.is_active else Ended.name
        self.state: VisitState = done.status if done else run.state_of(visit) if self.is_active else visit.cut_off_as
        self.outcome: Outcome = outcome_of(done) if done else self.state
        self.reused = done is not None and is_reused(run, done)
        self.verdict = done.verdict if done else None
        self.overridden_by = (done.by or "user") if done and self.outcome == "overridden" else None
        self.report = done.report if done else visit.last_report
        self.retries, self.refusals, self.errors = retries_of(visit), visit.refusals, visit.failures
        # A failed stage of the chat's has no `error` of its own, since a message resumes it.
        has_failed_chat = self.is_active and self.state == "failed" and visit.failures
        self.error = visit.error or visit.fault or (visit.failures[-1] if has_failed_chat else None)
        gate = visit.attempt or visit.last_gate
        self.checks = tuple(_checks_of(run, gate, done)) if gate else ()
        self.tests = gate.tests.summary if gate and gate.tests else None
        self.tests_again = tuple(it for it in gate.rechecks if isinstance(it, e.TestsRan)) if gate else ()
        self.review = gate.review if gate else None
        self.checkpoint = done.checkpoint if done else None
        self.signed_by = gate.signed_by if gate else None

    def shown_as(self, view: type[View], **own: Any) -> View:
        """Each of the view's fields is the record's attribute of that name, unless it is given."""
        return view.model_validate(vars(self) | own, from_attributes=True)


def records_of(run: Run) -> list[VisitRecord]:
    """The run's visits in the order in which they began, without those that feedback has undone."""
    sources: Iterable[Visit | Finished] = chain(run.history, run.audits, run.cancelled, run.active.values())
    return sorted((VisitRecord(run, it) for it in sources), key=lambda it: it.source.number)


def record_of(run: Run, visit: str) -> VisitRecord:
    """Quick for a visit that is active or has just ended."""
    latest = zip_longest(reversed(run.history), reversed(run.audits), reversed(run.cancelled))
    sources = [run.active[visit]] if visit in run.active else chain.from_iterable(latest)
    return next(record for it in sources if it and (record := VisitRecord(run, it)).visit == visit)


def retried_visits(run: Run) -> dict[str, int]:
    """The retries of each visit that has had any."""
    visits = chain((done.visit for done in chain(run.history, run.audits)), run.cancelled, run.active.values())
    return {visit.id: retries for visit in visits if (retries := retries_of(visit))}


def visit_on(run: Run, thread: str) -> Visit | None:
    """The visit for which the thread's agent or reviewer is working. Visits that share a thread take turns."""
    return next((it for it in run.active.values() if thread in (it.thread, it.review_thread) and not it.error), None)


class Contribution(NamedTuple):
    """What one revision added to a visit's record."""

    record: VisitRecord
    finished: bool
    errors: int
    retries: int
    rejected_by: list[e.Refuser]


class RunRecord(Value):
    """The fields that a run's timeline and its receipt share."""

    run_id: str
    conversation_id: str
    workflow: str
    hash: str
    """Of the definition that this revision ran."""
    user: str
    status: Literal["running", "waiting", "done", "stopped", "failed"]
    state: RunState
    reason: e.Reason | None
    detail: str | None
    """Why the run stopped or failed, in words."""
    retries: int
    """In this revision alone, as are `rejections`."""
    rejections: int


def status_of(run: Run) -> dict[str, Any]:
    """The `status`, `state`, `reason` and `detail` that each view of a run has."""
    reason, detail = (run.end.reason, run.end.detail) if run.end else (None, None)
    return {"status": run.status, "state": run.state, "reason": reason, "detail": detail}


class GivenAnswer(NamedTuple):
    request: Request
    answer: Answer
    at: float


@dataclass
class VisitNotes:
    """What only the log says of a visit."""

    revision: int
    timed_from: float
    """The run's working time when the visit began, put forward by each of its waits for a person."""
    seconds: float = 0
    """Its working time, once it has ended."""
    ended_at: float | None = None
    usage: Usage = field(default_factory=Usage)
    """Of its agent, its reviewers and the visits within it."""
    reviewer_model: str | None = None
    refused: list[tuple[e.Report | None, float]] = field(default_factory=list)
    """The report and the time of each refusal."""
    answers: list[GivenAnswer] = field(default_factory=list)


@dataclass
class RunNotes:
    """What only the log says of one revision of a run."""

    started_at: float
    visits: dict[str, VisitNotes]
    """With those of earlier revisions."""
    end: Event | None = None
    halts: list[Event] = field(default_factory=list)
    """The stops and failures from which it was resumed."""
    models: set[str] = field(default_factory=set)
    priced: bool = True
    """Whether the price of every model call is known."""
    requests: int = 0
    """Requests to a person, less those that a flag answered."""
    permissions: list[GivenAnswer] = field(default_factory=list)
    """The answers on trusting the workflow, and on the access that it declares."""


class Recorder:
    """Folds a conversation's log into its runs and their notes.

    Working time is read from the run's own clock, which stands while the run waits, is stopped or has no process.
    """

    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.runs = Runs()
        self.notes: dict[str, RunNotes] = {}
        self._asked: dict[str, tuple[Request, RunNotes, VisitNotes | None, float]] = {}
        """Each open request, with who asked it and the run's working time then."""
        for event in events:
            self.apply(event)

    def run_record(self, conversation_id: str, run: Run) -> RunRecord:
        added = list(self.contributions(run))
        return RunRecord(
            run_id=run.id,
            conversation_id=conversation_id,
            workflow=run.workflow.name,
            hash=run.start.hash,
            user=run.start.user,
            retries=sum(it.retries for it in added),
            rejections=sum(len(it.rejected_by) for it in added),
            **status_of(run),
        )

    def contributions(self, run: Run) -> Iterator[Contribution]:
        """One for each visit that finished, had an error, was rejected or was tried again in this revision."""
        parent = self.runs.all.get(run.start.parent or "")
        inherited = (
            {it.visit: (len(it.errors), it.retries, len(it.refusals)) for it in records_of(parent)} if parent else {}
        )
        for it in records_of(run):
            errors, retries, refusals = inherited.get(it.visit, (0, 0, 0))
            rejected_by = [refusal.by for refusal in it.refusals[refusals:]]
            added = bool(it.done) and not it.reused, len(it.errors) - errors, it.retries - retries, rejected_by
            if any(added):
                yield Contribution(it, *added)

    def apply(self, event: Event) -> None:
        self.runs.apply(event)
        if (run := self.runs.current) is None:
            return
        if isinstance(fact := event.fact, e.RunStarted):
            self.notes[run.id] = RunNotes(event.at, self._inherited(run))
        notes = self.notes[run.id]
        match fact:
            case e.StageOpened():
                notes.visits[fact.visit] = VisitNotes(run.start.revision, run.spent.seconds)
            case e.ReportRefused() if visit := run.active.get(fact.visit):
                notes.visits[visit.id].refused.append((visit.last_report, event.at))
            case e.StageFinished() | e.StageCancelled() if ended := notes.visits.get(fact.visit):
                ended.ended_at, ended.seconds = event.at, max(run.spent.seconds - ended.timed_from, 0)
            case e.RunEnded():
                notes.end = event
            case e.RunResumed() if notes.end:
                notes.halts.append(notes.end)
                notes.end = None
            case ModelUsed() if run.in_turn:
                self._note_call(run, notes, fact)
            case Requested() if run.live:
                asker = notes.visits.get(fact.visit or (run.chat.id if run.chat else ""))
                self._asked[fact.request.id] = fact.request, notes, asker, run.spent.seconds
                notes.requests += 1
            case Answered() | Endorsed() | Withdrawn() if fact.request_id in self._asked:
                self._note_answer(run, fact, event.at)

    def _inherited(self, run: Run) -> dict[str, VisitNotes]:
        """A revision gets its own copy of its parent's notes. After feedback, its open visits are timed anew."""
        earlier = self.notes[run.start.parent].visits if run.start.parent in self.notes else {}
        visits = {name: replace(it, refused=[*it.refused], answers=[*it.answers]) for name, it in earlier.items()}
        for name in run.active if run.start.feedback else ():
            visits[name].ended_at, visits[name].timed_from = None, run.spent.seconds
        return visits

    def _note_call(self, run: Run, notes: RunNotes, used: ModelUsed) -> None:
        notes.models.add(used.model)
        notes.priced &= used.usage.cost is not None
        visit = visit_on(run, used.thread) if run.live else None
        if visit and used.thread == visit.review_thread and used.purpose == "reply":
            notes.visits[visit.id].reviewer_model = used.model
        for name in [visit.id, *(track.visit for track in tracks_around(visit.scope))] if visit else ():
            notes.visits[name].usage += used.usage

    def _note_answer(self, run: Run, fact: Answered | Endorsed | Withdrawn, at: float) -> None:
        request, notes, asker, since = self._asked[fact.request_id]
        if not isinstance(fact, Withdrawn):
            notes.requests -= fact.answer.by in FLAGS
            if (request.scope or "").startswith(WORKFLOW_SCOPE):
                notes.permissions.append(GivenAnswer(request, fact.answer, at))
            elif asker and (request.kind != "question" or request.strict):
                asker.answers.append(GivenAnswer(request, fact.answer, at))
        if not isinstance(fact, Endorsed):
            del self._asked[request.id]
            if asker:
                asker.timed_from += run.spent.seconds - since

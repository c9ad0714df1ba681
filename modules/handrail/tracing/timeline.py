"""What a run spent its time and tokens on, as spans that are worked out from its conversation's log."""

import hashlib
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import ConfigDict

from handrail.base.events import MAIN, Claimed, Event, ModelUsed, TurnStarted, Usage
from handrail.base.requests import Answered, Requested, Withdrawn
from handrail.base.values import Value
from handrail.chat import events as chat
from handrail.run import events as e
from handrail.run.record import Outcome, Recorder, RunRecord, record_of, visit_on
from handrail.run.state import Run, Visit, VisitState

SpanKind = Literal["visit", "model", "tool", "check", "review", "wait"]
SpanStatus = Literal["open", "done", "rejected", "error", "skipped", "cancelled", "stopped"]


class Span(Value):
    """A visit gets a further span after an error or a resume. No span holds any text of the run's."""

    model_config = ConfigDict(frozen=False)

    id: str
    parent: str | None
    """The visit or the review that it is a part of, which comes earlier in the list."""
    kind: SpanKind
    name: str
    """A stage, a model, a tool or a check. For a wait, the kind of request, `retry` or `resume`."""
    status: SpanStatus = "open"
    started_at: float
    ended_at: float | None = None
    seq: int
    """The number of the event that made the span known. For a model call, that is its `model_used`."""
    end_seq: int | None = None
    visit: str | None = None
    stage: str | None = None
    stage_kind: str | None = None
    workflow: str = ""
    """Whose stage it is; empty for the run's own."""
    attempt: int = 1
    """Which of a visit's spans it is, within this revision."""
    state: VisitState | None = None
    """With `outcome` and `retries`, what a visit's record said at the span's end."""
    outcome: Outcome | None = None
    retries: int = 0
    refusals: tuple[str, ...] = ()
    """What sent the visit's work back within this span: `protect`, `check`, `tests`, `reviewer` or `person`."""
    thread: str | None = None
    model: str | None = None
    prompt: str | None = None
    """A hash of a model call's system prompt and tools."""
    usage: Usage | None = None
    """What a model call used. A visit or a review has the sum of the calls within it, at any depth."""
    error: str | None = None
    """A tool call's error code."""
    by: str | None = None
    """Who answered a request, or overrode a visit's gate."""


class Timeline(RunRecord):
    revision: int
    parent: str | None
    started_at: float
    ended_at: float | None
    resumes: int
    """How often the run went on after it had stopped or failed."""
    usage: Usage
    """What this revision alone has used."""
    total_usage: Usage
    """What the run and its earlier revisions have used."""
    spans: tuple[Span, ...]


_OF_STAGE = ("visit", "stage", "stage_kind", "workflow")


def timelines(conversation_id: str, events: Iterable[Event]) -> dict[str, Timeline]:
    """Each run of a whole log by its id, the oldest first."""
    fold = Timelines()
    for event in events:
        fold.apply(event)
    return {run.id: fold.timeline(conversation_id, run) for run in fold.runs.all.values()}


class Timelines(Recorder):
    """The fold behind `timelines`, for a reader that follows a log."""

    def __init__(self) -> None:
        super().__init__()
        self.spans: dict[str, _Spans] = {}
        """By the run's id."""
        self._ready: dict[str, float] = {}
        """When each thread last got something to reply to."""
        self._taken_up = 0.0
        self._prompts: dict[str, str] = {}
        self._unstarted: dict[str, tuple[_Spans, str, Span | None]] = {}
        """The tool calls that have not begun, by key: the run's spans, the tool and the span that made each."""
        self._calls: dict[str, Span] = {}

    def timeline(self, conversation_id: str, run: Run) -> Timeline:
        notes, spans = self.notes[run.id], self.spans[run.id]
        for name in run.active:
            spans.update(run, name)
        return Timeline(
            **dict(self.run_record(conversation_id, run)),
            revision=run.start.revision,
            parent=run.start.parent,
            started_at=notes.started_at,
            ended_at=notes.end.at if notes.end else None,
            resumes=len(notes.halts),
            usage=run.own_usage,
            total_usage=run.spent.usage,
            spans=tuple(spans.all.values()),
        )

    def apply(self, event: Event) -> None:
        super().apply(event)
        fact, run = event.fact, self.runs.current
        if isinstance(fact, e.RunStarted):
            self.spans[fact.run_id] = _Spans()
        match fact:
            case Claimed() | e.RunResumed():
                self._taken_up = event.at
            case TurnStarted():
                self._ready[MAIN] = event.at
            case chat.PromptFixed():
                sent = fact.model_dump_json(exclude={"thread"}).encode()
                self._prompts[fact.thread] = hashlib.sha256(sent).hexdigest()[:12]
            case ModelUsed() | chat.Replied() | chat.CallObserved() if run and run.in_turn:
                self._of_agent(event, fact, run)
            case chat.CallStarted() | chat.CallFinished():
                self._of_call(event, fact)
        if isinstance(fact, ModelUsed | chat.ThreadFact) and not isinstance(fact, chat.Replied):
            self._ready[fact.thread] = event.at
        if run:
            self.spans[run.id].apply(event, run, self._taken_up)

    def _of_agent(self, event: Event, fact: ModelUsed | chat.Replied | chat.CallObserved, run: Run) -> None:
        spans = self.spans[run.id]
        parent = spans.holder(visit_on(run, fact.thread), fact.thread)
        if isinstance(fact, chat.Replied):
            self._unstarted |= {f"{event.seq}.{n}": (spans, it.name, parent) for n, it in enumerate(fact.message.calls)}
        elif isinstance(fact, chat.CallObserved):
            call = spans.open(event, "tool", fact.name, parent, thread=fact.thread)
            _close(call, event, "error" if fact.failed else "done")
        else:
            earliest = parent.started_at if parent else self.notes[run.id].started_at
            since = min(max(self._ready.get(fact.thread, event.at), self._taken_up, earliest), event.at)
            prompt = self._prompts.get(fact.thread) if fact.purpose == "reply" else None
            call = spans.open(event, "model", fact.model, parent, started_at=since, thread=fact.thread)
            _close(call, event, "done", model=fact.model, usage=fact.usage, prompt=prompt)
            while parent:
                parent.usage = (parent.usage or Usage()) + fact.usage
                parent = spans.all.get(parent.parent or "")

    def _of_call(self, event: Event, fact: chat.CallStarted | chat.CallFinished) -> None:
        if fact.key in self._unstarted:
            spans, name, parent = self._unstarted.pop(fact.key)
            self._calls[fact.key] = spans.open(event, "tool", name, parent, thread=fact.thread)
        if isinstance(fact, chat.CallFinished):
            error = fact.result.error
            status: SpanStatus = "rejected" if (error or "").startswith("refused_by_") else "error"
            _close(self._calls.pop(fact.key, None), event, status if error else "done", error=error)


class _Spans:
    """One run's spans."""

    def __init__(self) -> None:
        self.all: dict[str, Span] = {}
        self._tries: dict[str, Span] = {}
        """Each visit's last try."""
        self._steps: dict[str, Span] = {}
        """The review or effect that each visit is at."""
        self._delays: dict[str, Span] = {}
        """The wait before each visit's last try."""
        self._requests: dict[str, Span] = {}
        self._gate: dict[str | None, float] = {}
        """When each visit's gate last took a step."""
        self._end: Event | None = None

    def holder(self, visit: Visit | None, thread: str) -> Span | None:
        """The open span that the thread's calls belong to: the visit's own, or its review's."""
        span = (self._tries if thread == visit.thread else self._steps).get(visit.id) if visit else None
        return span if span and span.status == "open" else None

    def open(self, event: Event, kind: SpanKind, name: str, parent: Span | None, **more: Any) -> Span:
        fields = {"started_at": event.at, **{key: getattr(parent, key) for key in _OF_STAGE if parent}, **more}
        number, parent_id = len(self.all) + 1, parent.id if parent else None
        span = Span(id=f"s{number}", parent=parent_id, kind=kind, name=name, seq=event.seq, **fields)
        self.all[span.id] = span
        return span

    def update(self, run: Run, visit: str) -> None:
        """Copy what the visit's record now says to its last span."""
        if span := self._tries.get(visit):
            record = record_of(run, visit)
            span.state, span.outcome, span.retries = record.state, record.outcome, record.retries

    def apply(self, event: Event, run: Run, taken_up: float) -> None:
        match fact := event.fact:
            case e.StageOpened():
                self._begin_try(event, run.active[fact.visit])
            case e.VisitFact() if fact.visit in self._tries:
                self._in_visit(event, fact, run, taken_up)
            case Requested() if run.live:
                parent = self._tries.get(fact.visit) if fact.visit else self.holder(run.chat, MAIN)
                self._requests[fact.request.id] = self.open(event, "wait", fact.request.kind, parent)
            case Answered() if span := self._requests.pop(fact.request_id, None):
                _close(span, event, "rejected" if fact.answer.approve is False else "done", by=fact.answer.by)
                self._gate[span.visit] = event.at
            case Withdrawn():
                _close(self._requests.pop(fact.request_id, None), event, "cancelled")
            case e.RunEnded():
                self._end = event
                for name in run.active.keys() & self._tries.keys():
                    self._end_try(event, run, name, "stopped")
            case e.RunStarted() | e.RunResumed():
                if self._end:
                    _close(self.open(self._end, "wait", "resume", None), event, "done")
                self._end = None
                self._go_on(event, run)

    def _in_visit(self, event: Event, fact: e.VisitFact, run: Run, taken_up: float) -> None:
        name, span = fact.visit, self._tries[fact.visit]
        match fact:
            case e.CheckRan() | e.TestsRan():
                since = min(max(self._gate.get(name, event.at), taken_up), event.at)
                command, passed = (
                    (fact.command, fact.exit_code == 0)
                    if isinstance(fact, e.CheckRan)
                    else (fact.summary.command, not fact.summary.problem)
                )
                _close(
                    self.open(event, "check", command, span, started_at=since), event, "done" if passed else "rejected"
                )
            case e.ReviewStarted():
                self._begin_step(event, "review", fact.thread.partition(":")[0] or "review", name)
            case e.Reviewed():
                _close(self._steps.pop(name, None), event, "done" if fact.passed else "rejected")
            case e.FilesDiffered() if "review" in fact.voids:
                _close(self._steps.pop(name, None), event, "cancelled")
            case e.EffectStarted():
                self._begin_step(event, "tool", getattr(run.active[name].stage, "tool", span.stage_kind or ""), name)
            case e.ReportRefused():
                span.refusals += (fact.by,)
            case e.StageFinished():
                self._end_try(event, run, name, "error" if fact.status == "failed" else fact.status, by=fact.by)
            case e.StageCancelled():
                self._end_try(event, run, name, "cancelled")
            case e.StageErrored():
                self._end_try(event, run, name, "error")
                span.state = span.outcome = "failed"  # The try has failed, even if the visit goes on.
                if fact.retry_at is not None:
                    due = {"status": "done", "ended_at": max(fact.retry_at, event.at), "end_seq": event.seq}
                    self._delays[name] = self.open(event, "wait", "retry", span, **due)
                    self._go_on(event, run)
        self._gate[name] = event.at

    def _begin_step(self, event: Event, kind: SpanKind, name: str, visit: str) -> None:
        _close(self._steps.get(visit), event, "cancelled")
        self._steps[visit] = self.open(event, kind, name, self._tries[visit])

    def _go_on(self, event: Event, run: Run) -> None:
        for visit in run.active.values():
            last = self._tries.get(visit.id)
            if not visit.error and (last is None or last.status != "open"):
                self._begin_try(event, visit)

    def _begin_try(self, event: Event, visit: Visit) -> None:
        last, stage = self._tries.get(visit.id), visit.stage
        span = self.open(event, "visit", stage.name, self._tries.get(visit.parent or ""), thread=visit.thread or None)
        span.visit, span.stage, span.stage_kind, span.workflow = visit.id, stage.id, stage.kind, visit.workflow
        span.started_at, span.attempt = max(event.at, visit.since), last.attempt + 1 if last else 1
        self._tries[visit.id] = span

    def _end_try(self, event: Event, run: Run, name: str, status: SpanStatus, **more: Any) -> None:
        if (delay := self._delays.pop(name, None)) and (delay.ended_at or 0) > event.at:
            delay.ended_at = self._tries[name].started_at = max(event.at, delay.started_at)
        step = self._steps.pop(name, None)
        _close(step, event, "cancelled" if step and step.kind == "review" and status == "done" else status)
        _close(self._tries[name], event, status, **more)
        self.update(run, name)


def _close(span: Span | None, event: Event, status: SpanStatus, **more: Any) -> None:
    if span and span.status == "open":
        vars(span).update(status=status, ended_at=max(event.at, span.started_at), end_seq=event.seq, **more)

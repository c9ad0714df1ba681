"""From a conversation's log to the spans of its runs.

The log has no event for the start of a model call or of a check. Each is taken to begin when the last thing that it
could have waited for was logged.
"""

import hashlib
from collections.abc import Iterable
from typing import Any

from handrail.base.events import MAIN, Claimed, Event, ModelUsed, TurnStarted, Usage
from handrail.base.requests import Answered, Requested, Withdrawn
from handrail.chat import events as chat
from handrail.run import events as e
from handrail.run.state import Run, Visit, VisitState
from handrail.tracing.spans import Span, SpanKind, SpanStatus, Timeline
from handrail.tracing.tally import RunCounts

Draft = dict[str, Any]
"""A span's fields, while they can still change."""

_OF_STAGE = ("visit", "stage", "stage_kind", "workflow")


def timelines(conversation_id: str, events: Iterable[Event]) -> dict[str, Timeline]:
    """Each run of a whole log by its id, the oldest first."""
    fold = Timelines(conversation_id)
    for event in events:
        fold.apply(event)
    return {run_id: fold.of(run_id) for run_id in fold.runs.all}


class Timelines:
    """The fold behind `timelines`, for a reader that follows a log."""

    def __init__(self, conversation_id: str) -> None:
        self._counts = RunCounts()
        self.runs = self._counts.runs
        self._conversation_id = conversation_id
        self._tracks: dict[str, _Track] = {}
        self._ready: dict[str, float] = {}
        """When each thread last got something to reply to."""
        self._taken_up = 0.0
        self._prompts: dict[str, str] = {}
        self._asked: dict[str, tuple[_Track, str, Draft | None]] = {}
        """The tool calls that have not begun, by key: the run, the tool and the span that made each."""
        self._calls: dict[str, Draft] = {}

    def of(self, run_id: str) -> Timeline:
        run, track = self.runs.all[run_id], self._tracks[run_id]
        counts = self._counts.of(run)
        for visit in run.active.values():
            track.note(run, visit.id, run.state_of(visit))
        return Timeline(
            run_id=run_id,
            conversation_id=self._conversation_id,
            workflow=run.workflow.name,
            hash=run.start.hash,
            revision=run.start.revision,
            parent=run.start.parent,
            user=run.start.user,
            status=run.status,
            state=run.state,
            reason=run.end.reason if run.end else None,
            detail=run.end.detail if run.end else None,
            started_at=track.started_at,
            ended_at=track.end.at if track.end else None,
            resumes=track.resumes,
            retries=counts.retries,
            rejections=counts.rejections,
            usage=run.own_usage,
            total_usage=run.spent.usage,
            spans=tuple(Span(**it) for it in track.spans.values()),
        )

    def apply(self, event: Event) -> None:
        fact = event.fact
        self._counts.apply(event)
        if isinstance(fact, e.RunStarted):
            self._tracks[fact.run_id] = _Track(event.at, self._counts)
        run = self.runs.current
        track = self._tracks[run.id] if run and run.in_turn else None
        match fact:
            case Claimed() | e.RunResumed():
                self._taken_up = event.at
            case TurnStarted():
                self._ready[MAIN] = event.at
            case ModelUsed():
                if track:
                    since = max(self._ready.get(fact.thread, event.at), self._taken_up)
                    track.count(event, fact, since, self._prompts.get(fact.thread) if fact.purpose == "reply" else None)
                self._ready[fact.thread] = event.at
            case chat.Replied():
                for index, call in enumerate(fact.message.calls):
                    if track:
                        self._asked[f"{event.seq}.{index}"] = track, call.name, track.holder(fact.thread)
            case chat.ThreadFact():
                self._ready[fact.thread] = event.at
                self._on_thread(event, fact, track)
        if run:
            self._tracks[run.id].apply(event, run, self._taken_up)

    def _on_thread(self, event: Event, fact: chat.ThreadFact, track: "_Track | None") -> None:
        if isinstance(fact, chat.PromptFixed):
            sent = fact.model_dump_json(exclude={"thread"}).encode()
            self._prompts[fact.thread] = hashlib.sha256(sent).hexdigest()[:12]
        elif isinstance(fact, chat.CallObserved) and track:
            span = track.open(event, "tool", fact.name, track.holder(fact.thread), thread=fact.thread)
            _close(span, event, "error" if fact.failed else "done")
        elif isinstance(fact, chat.CallStarted | chat.CallFinished):
            if fact.key in self._asked:
                owner, name, parent = self._asked.pop(fact.key)
                self._calls[fact.key] = owner.open(event, "tool", name, parent, thread=fact.thread)
            if isinstance(fact, chat.CallFinished) and fact.key in self._calls:
                error = fact.result.error
                status: SpanStatus = "rejected" if (error or "").startswith("refused_by_") else "error"
                _close(self._calls.pop(fact.key), event, status if error else "done", error=error)


class _Track:
    """One run's spans."""

    def __init__(self, at: float, counts: RunCounts) -> None:
        self.started_at = at
        self._counts = counts
        self.end: Event | None = None
        self.resumes = 0
        self.spans: dict[str, Draft] = {}
        self._latest: dict[str, Draft] = {}
        """Each visit's last try."""
        self._threads: dict[str, Draft] = {}
        """The visit or review that was last on each thread."""
        self._steps: dict[str, Draft] = {}
        """The review or effect that each visit is at."""
        self._delays: dict[str, Draft] = {}
        """The wait before each visit's last try."""
        self._requests: dict[str, Draft] = {}
        self._gate: dict[str, float] = {}
        """When each visit's gate last took a step."""

    def holder(self, thread: str) -> Draft | None:
        span = self._threads.get(thread)
        return span if span and span["status"] == "open" else None

    def open(self, event: Event, kind: SpanKind, name: str, parent: Draft | None, **more: Any) -> Draft:
        span: Draft = {"id": f"s{len(self.spans) + 1}", "parent": parent["id"] if parent else None, "kind": kind}
        span |= {"name": name, "status": "open", "started_at": event.at, "ended_at": None}
        span |= {"seq": event.seq, "end_seq": None, **{key: parent[key] for key in _OF_STAGE if parent}, **more}
        self.spans[span["id"]] = span
        return span

    def count(self, event: Event, used: ModelUsed, since: float, prompt: str | None) -> None:
        parent = self.holder(used.thread)
        since = min(max(since, parent["started_at"] if parent else self.started_at), event.at)
        span = self.open(event, "model", used.model, parent, started_at=since, thread=used.thread)
        _close(span, event, "done", model=used.model, usage=used.usage, prompt=prompt)
        while parent:
            parent["usage"] = parent.get("usage", Usage()) + used.usage
            parent = self.spans.get(parent["parent"])

    def note(self, run: Run, visit: str, state: VisitState) -> None:
        """A visit's last span says how the visit stands."""
        if span := self._latest.get(visit):
            span |= {"state": state, "retries": self._counts.retries_of(run, visit)}

    def apply(self, event: Event, run: Run, taken_up: float) -> None:
        match fact := event.fact:
            case e.StageOpened():
                self._try(event, run.active[fact.visit])
            case e.VisitFact() if fact.visit in self._latest:
                self._in_visit(event, fact, run, taken_up)
            case Requested() if run.live:
                parent = self._latest.get(fact.visit) if fact.visit else self.holder(MAIN)
                self._requests[fact.request.id] = self.open(event, "wait", fact.request.kind, parent)
            case Answered() if span := self._requests.pop(fact.request_id, None):
                _close(span, event, "rejected" if fact.answer.approve is False else "done", by=fact.answer.by)
                self._gate[span.get("visit", "")] = event.at
            case Withdrawn():
                _close(self._requests.pop(fact.request_id, None), event, "cancelled")
            case e.RunEnded():
                self.end = event
                for name in run.active.keys() & self._latest.keys():
                    self._leave(event, name, "stopped")
                    self.note(run, name, run.state_of(run.active[name]))
            case e.RunStarted() | e.RunResumed():
                if self.end:
                    _close(self.open(self.end, "wait", "resume", None), event, "done")
                    self.end, self.resumes = None, self.resumes + 1
                self._go_on(event, run)

    def _in_visit(self, event: Event, fact: e.VisitFact, run: Run, taken_up: float) -> None:
        name, span = fact.visit, self._latest[fact.visit]
        match fact:
            case e.CheckRan():
                since = min(max(self._gate.get(name, event.at), taken_up), event.at)
                check = self.open(event, "check", fact.command, span, started_at=since)
                _close(check, event, "done" if fact.exit_code == 0 else "rejected")
            case e.ReviewStarted():
                review = self._step(event, "review", fact.thread.partition(":")[0] or "review", span)
                self._threads[fact.thread] = review
            case e.Reviewed():
                _close(self._steps.pop(name, None), event, "done" if fact.passed else "rejected")
            case e.EffectStarted():
                stage = run.active[name].stage
                self._step(event, "tool", getattr(stage, "tool", stage.kind), span)
            case e.ReportRefused():
                span["refusals"] = (*span.get("refusals", ()), fact.by)
            case e.StageFinished():
                self._leave(event, name, "error" if fact.status == "failed" else fact.status, by=fact.by)
                self.note(run, name, fact.status)
            case e.StageCancelled():
                self._leave(event, name, "cancelled")
                self.note(run, name, next(reversed(run.cancelled)).cut_off_as)
            case e.StageErrored():
                self._leave(event, name, "error")
                self.note(run, name, "failed")
                if fact.retry_at is not None:
                    delay = self.open(event, "wait", "retry", span, status="done", end_seq=event.seq)
                    delay["ended_at"], self._delays[name] = max(fact.retry_at, event.at), delay
                    self._go_on(event, run)
        self._gate[name] = event.at

    def _step(self, event: Event, kind: SpanKind, name: str, visit: Draft) -> Draft:
        _close(self._steps.get(visit["visit"]), event, "cancelled")
        step = self._steps[visit["visit"]] = self.open(event, kind, name, visit)
        return step

    def _go_on(self, event: Event, run: Run) -> None:
        for visit in run.active.values():
            last = self._latest.get(visit.id)
            if not visit.error and (last is None or last["status"] != "open"):
                self._try(event, visit)

    def _try(self, event: Event, visit: Visit) -> None:
        last, stage = self._latest.get(visit.id), visit.stage
        span = self.open(event, "visit", stage.name, self._latest.get(visit.parent or ""), visit=visit.id)
        span |= {"stage": stage.id, "stage_kind": stage.kind, "workflow": visit.workflow}
        span |= {"started_at": max(event.at, visit.since), "attempt": last["attempt"] + 1 if last else 1}
        self._latest[visit.id] = span
        if visit.thread:
            span["thread"], self._threads[visit.thread] = visit.thread, span

    def _leave(self, event: Event, name: str, status: SpanStatus, **more: Any) -> None:
        if (delay := self._delays.pop(name, None)) and delay["ended_at"] > event.at:
            delay["ended_at"] = self._latest[name]["started_at"] = max(event.at, delay["started_at"])
        step = self._steps.pop(name, None)
        _close(step, event, "cancelled" if step and step["kind"] == "review" and status == "done" else status)
        _close(self._latest[name], event, status, **more)


def _close(span: Draft | None, event: Event, status: SpanStatus, **more: Any) -> None:
    if span and span["status"] == "open":
        span |= {"status": status, "ended_at": max(event.at, span["started_at"]), "end_seq": event.seq, **more}

"""Which spans a writer's commits have ended, and where they belong in the trace.

Every id is a hash of what the log says, so each process that takes a run over adds to the same trace. A span is sent
once, by whoever ends it. A run's own span ends whenever the run does, so a resume or a revision opens another, under
the first.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from handrail.base.events import Event
from handrail.run.events import RunEnded, RunResumed, RunStarted
from handrail.run.state import Run
from handrail.tracing.otel.attributes import Attributes, Content, describe, describe_run
from handrail.tracing.timeline import Timelines

_STOPPED = "wait", "resume"


@dataclass(frozen=True, slots=True)
class EndedSpan:
    trace_id: int
    span_id: int
    parent_id: int | None
    name: str
    started_at: float
    ended_at: float
    attributes: dict[str, str | int | float]


class Follower:
    def __init__(self, conversation_id: str, sent: int, *, content: bool) -> None:
        """`sent` is the number of the last event whose spans are not for this one to send."""
        self.conversation_id = conversation_id
        self._sent = sent
        self._timelines = Timelines()
        self._content = Content() if content else None
        self._beginnings: dict[str, list[Event]] = {}
        """Each run's start and its resumes."""

    def advance(self, events: Sequence[Event]) -> list[EndedSpan]:
        ended: list[EndedSpan] = []
        runs, touched = self._timelines.runs, set[str]()
        for event in events:
            self._timelines.apply(event)
            if self._content:
                self._content.apply(event, keep=event.seq > self._sent)
            if isinstance(event.fact, RunStarted | RunResumed):
                self._beginnings.setdefault(event.fact.run_id, []).append(event)
            if event.seq > self._sent and (run := runs.current):
                touched.add(run.id)
                if isinstance(event.fact, RunEnded):
                    ended.append(self._of_run(run, event.at, event.fact))
        ended += (span for name in touched for span in self._within(runs.all[name]))
        self._sent = max(self._sent, events[-1].seq) if events else self._sent
        if self._content:
            self._content.forget()
        return ended

    def _of_run(self, run: Run, at: float, end: RunEnded) -> EndedSpan:
        first, beginnings = self._beginnings[run.first_id][0], self._beginnings[run.id]
        began = beginnings[-1]
        name, attributes = describe_run(run, end, resumes=len(beginnings) - 1)
        return self._ended(run, began.seq, None if began is first else first.seq, name, began.at, at, attributes)

    def _within(self, run: Run) -> Iterator[EndedSpan]:
        for span in self._timelines.spans[run.id].all.values():
            # The time for which a run was stopped shows as the gap between its spans.
            if span.ended_at is None or (span.end_seq or 0) <= self._sent or (span.kind, span.name) == _STOPPED:
                continue
            began = max(it.seq for it in self._beginnings[run.id] if it.seq <= span.seq)
            parent = f"{run.id} {span.parent}" if span.parent else began
            name, attributes = describe(span)
            attributes |= self._content.of(span) if self._content else {}
            yield self._ended(run, f"{run.id} {span.id}", parent, name, span.started_at, span.ended_at, attributes)

    def _ended(
        self, run: Run, key: str | int, parent: str | int | None, name: str, start: float, end: float, own: Attributes
    ) -> EndedSpan:
        attributes = {name: value for name, value in own.items() if value is not None} | {
            "gen_ai.conversation.id": self.conversation_id,
            "gen_ai.workflow.name": run.workflow.name,
            "handrail.workflow.version": run.start.hash[:12],
            "handrail.run.id": run.id,
        }
        parent_id = None if parent is None else self._id(run, parent)
        return EndedSpan(self._id(run, "trace", 16), self._id(run, key), parent_id, name, start, end, attributes)

    def _id(self, run: Run, name: str | int, size: int = 8) -> int:
        digest = hashlib.sha256(f"{self.conversation_id} {run.first_id} {name}".encode()).digest()
        return int.from_bytes(digest[:size])

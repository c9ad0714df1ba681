"""What a run spent its time and tokens on. `timeline.py` works it out from the log."""

from typing import Literal

from handrail.base.events import Usage
from handrail.base.values import Value
from handrail.run.events import Reason
from handrail.run.state import RunState, VisitState

SpanKind = Literal["visit", "model", "tool", "check", "review", "wait"]
SpanStatus = Literal["open", "done", "rejected", "error", "skipped", "cancelled", "stopped"]


class Span(Value):
    """A visit gets a further span after an error or a resume. No span holds any text of the run's."""

    id: str
    parent: str | None
    """The visit or the review that it is a part of, which comes earlier in the list."""
    kind: SpanKind
    name: str
    """A stage, a model, a tool or a check. For a wait, the kind of request, `retry` or `resume`."""
    status: SpanStatus
    started_at: float
    ended_at: float | None
    seq: int
    """Of the event that made it known. For a model call, its `model_used`."""
    end_seq: int | None
    visit: str | None = None
    stage: str | None = None
    stage_kind: str | None = None
    workflow: str = ""
    """Whose stage it is; empty for the run's own."""
    attempt: int = 1
    """Which of a visit's spans it is, within this revision."""
    state: VisitState | None = None
    """Of a visit, at the span's end."""
    retries: int = 0
    """Of a visit, from its start to the span's end."""
    refusals: tuple[str, ...] = ()
    """Of a visit: `protect`, `check`, `reviewer` or `person`, each time that one refused a report."""
    thread: str | None = None
    model: str | None = None
    prompt: str | None = None
    """Of a model call: a hash of its system prompt and tools."""
    usage: Usage | None = None
    """Of a model call; for a visit or a review, the sum of the calls within it, at any depth."""
    error: str | None = None
    """A tool call's error code."""
    by: str | None = None
    """Who answered a request, or overrode a visit's gate."""


class Timeline(Value):
    run_id: str
    conversation_id: str
    workflow: str
    hash: str
    """Of its definition."""
    revision: int
    parent: str | None
    user: str
    status: Literal["running", "waiting", "done", "stopped", "failed"]
    state: RunState
    reason: Reason | None
    detail: str | None
    """Why it stopped or failed, in words."""
    started_at: float
    ended_at: float | None
    resumes: int
    """How often it went on after it had stopped or failed."""
    retries: int
    rejections: int
    usage: Usage
    """Its own model calls, without those of earlier revisions."""
    total_usage: Usage
    """With those of earlier revisions."""
    spans: tuple[Span, ...]

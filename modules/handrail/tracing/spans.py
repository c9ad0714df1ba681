"""What a run spent its time and tokens on. `timeline.py` works it out from the log."""

from typing import Literal

from pydantic import ConfigDict

from handrail.base.events import Usage
from handrail.base.values import Value
from handrail.run.record import Outcome, RunRecord
from handrail.run.state import VisitState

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
    """What sent the visit's work back within this span: `protect`, `check`, `reviewer` or `person`."""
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

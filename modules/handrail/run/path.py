"""The path that a run took: what a canvas lights, and what went into and came out of each visit."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from pydantic import Field

from handrail.base.test_results import TestSummary
from handrail.base.values import Value
from handrail.run.events import Reason, Refuser
from handrail.run.record import CheckResult, Outcome, VisitRecord, records_of, status_of
from handrail.run.snapshot import result_of
from handrail.run.state import ROOT, Run, RunState, VisitState

MAX_VISITS = 500
MAX_VISIT_BYTES = 4_000_000
"""The most that the visits of one path may take up together."""

_URGENCY = {"running": 1, "waiting": 2, "stopped": 2, "failed": 3}


class LoopItem(Value):
    index: int
    value: Any


class Objection(Value):
    by: Refuser
    feedback: str


class VariableChange(Value):
    name: str
    existed: bool
    before: Any
    after: Any


class PathVisit(Value):
    id: str
    stage: str
    name: str
    kind: str
    workflow: str | None = Field(description="If it is a stage of another workflow than the run's own")
    parent: str | None = Field(description="The visit whose branch, body or workflow it is in")
    status: VisitState
    outcome: Outcome
    phase: str
    retries: int
    reused: bool = Field(description="An earlier revision of the run did it")
    input: dict[str, Any] = Field(description="What `with` came to")
    item: LoopItem | None
    summary: str | None = Field(description="Until the visit has ended, its latest report's. So are the next two")
    output: dict[str, Any]
    route: str | None
    refusals: list[Objection] = Field(description="Why earlier reports, or the work under review, were sent back")
    checks: list[CheckResult] = Field(description="Of the latest report")
    tests: TestSummary | None = Field(description="What its `tests` gate found for the latest report")
    verdict: Literal["pass", "override"] | None
    review: str | None = Field(description="What the reviewer said in passing it")
    signed_by: str | None
    error: str | None
    errors: int = Field(description="How many of its tries failed")
    changes: list[VariableChange]


class PathStage(Value):
    status: Outcome = Field(description="The outcome of an active visit if it has one, else of the latest")
    visits: int


class RunPath(Value):
    status: Literal["running", "waiting", "done", "stopped", "failed"]
    state: RunState
    reason: Reason | None
    detail: str | None
    stages: dict[str, PathStage] = Field(description="Those of the run's own workflow that it reached or skipped")
    routes: list[tuple[str, str]] = Field(description="Those taken, and the ways into branches and loop bodies")
    visits: list[PathVisit] = Field(description="In the order in which they began")
    omitted: int = Field(description="Visits left out of a very long run, oldest first. `stages` and `routes` have all")
    vars: dict[str, Any]
    result: dict[str, Any] | None


def path_of(run: Run, asked: Iterable[str] = ()) -> RunPath:
    """`asked` names the visits that wait for a person without a request, as in a dry run."""
    records, waiting = records_of(run), set(asked)
    for record in records:
        if record.state == "running" and record.visit in waiting:
            record.state = record.outcome = "waiting"
    own = [it for it in records if not (it.workflow or it.source.audit)]
    known = {stage.id: stage for stage in run.workflow.stages}
    bypassed = sorted(stage for workflow, stage in run.bypassed if not workflow and stage in known)
    routes = {(it.stage, to) for it in own for to in _led_to(it)}
    routes |= {(stage, to) for stage in bypassed for to in known[stage].exits[:1]}
    visits = _latest(records)
    return RunPath(
        **status_of(run),
        stages=_stages(run, own, bypassed),
        routes=sorted(routes),
        visits=visits,
        omitted=len(records) - len(visits),
        vars=dict(run.scopes[ROOT].vars),
        result=result_of(run),
    )


def _led_to(record: VisitRecord) -> Iterator[str]:
    if opened := record.source.opened:
        yield from record.source.stage.track_starts[:opened]
    if record.done and record.done.report.route:
        yield record.done.report.route


def _stages(run: Run, own: list[VisitRecord], bypassed: list[str]) -> dict[str, PathStage]:
    counts = Counter(it.stage for it in own)
    statuses = {it.stage: it.outcome for it in own}
    statuses |= {stage: "skipped" for stage in bypassed if stage in run.skipped or stage not in counts}
    statuses |= {it.stage: it.state for it in sorted(own, key=lambda it: _URGENCY.get(it.state, 0)) if it.is_active}
    return {stage: PathStage(status=status, visits=counts[stage]) for stage, status in statuses.items()}


def _latest(records: list[VisitRecord]) -> list[PathVisit]:
    """As many visits as fit, and the active ones before any other."""
    shown, room = {}, MAX_VISIT_BYTES
    for record in reversed(sorted(records, key=lambda it: it.is_active)[-MAX_VISITS:]):
        if room <= 0:
            break
        shown[record.source.number] = visit = _describe(record)
        room -= len(visit.model_dump_json())
    return [shown[number] for number in sorted(shown)]


def _describe(record: VisitRecord) -> PathVisit:
    visit, review = record.source, record.review
    wrote, overwrote = (record.done.wrote, record.done.overwrote) if record.done else ({}, {})
    return record.shown_as(
        PathVisit,
        **dict(record.report or {"summary": None, "output": {}, "route": None}),
        id=visit.id,
        workflow=visit.workflow or None,
        status=record.state,
        input=dict(visit.values),
        item=visit.item and LoopItem(index=visit.item[0], value=visit.item[1]),
        review=review.feedback if review and review.passed else None,
        errors=len(record.errors),
        changes=[
            VariableChange(name=name, existed=name in overwrote, before=overwrote.get(name), after=value)
            for name, value in wrote.items()
        ],
    )

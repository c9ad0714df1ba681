"""The path that a run took: what a canvas lights, and what went into and came out of each visit."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from pydantic import Field

from handrail.base.values import Value
from handrail.run.events import Reason
from handrail.run.snapshot import result_of
from handrail.run.state import ROOT, Finished, Run, Visit, VisitState

MAX_VISITS = 500
MAX_VISIT_BYTES = 4_000_000
"""Of all the visits in one path."""

_URGENCY = {"running": 1, "waiting": 2, "stopped": 2, "failed": 3}


class LoopItem(Value):
    index: int
    value: Any


class CheckResult(Value):
    command: str
    exit_code: int | None
    output: str


class Objection(Value):
    by: Literal["protect", "check", "reviewer", "person"]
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
    reused: bool = Field(description="An earlier revision of the run did it")
    input: dict[str, Any] = Field(description="What `with` came to")
    item: LoopItem | None
    summary: str | None = Field(description="Until the visit has ended, its latest report's. So are the next two")
    output: dict[str, Any]
    route: str | None
    refusals: list[Objection] = Field(description="Why earlier reports, or the work under review, were sent back")
    checks: list[CheckResult] = Field(description="Of the latest report")
    verdict: Literal["pass", "override"] | None
    review: str | None = Field(description="What the reviewer said in passing it")
    signed_by: str | None
    error: str | None
    errors: int = Field(description="How many of its tries failed")
    changes: list[VariableChange]


class PathStage(Value):
    status: VisitState = Field(description="Of an active visit if it has one, else of the latest")
    visits: int


class RunPath(Value):
    status: Literal["running", "waiting", "done", "stopped", "failed"]
    reason: Reason | None
    detail: str | None
    stages: dict[str, PathStage] = Field(description="Those of the run's own workflow that it reached or skipped")
    routes: list[tuple[str, str]] = Field(description="Those taken, and the ways into branches and loop bodies")
    visits: list[PathVisit] = Field(description="In the order in which they began")
    omitted: int = Field(description="Visits left out of a very long run, oldest first. `stages` and `routes` have all")
    vars: dict[str, Any]
    result: dict[str, Any] | None


class _Entry(NamedTuple):
    visit: Visit
    status: VisitState
    done: Finished | None = None
    reused: bool = False


def path_of(run: Run, asked: Iterable[str] = ()) -> RunPath:
    """`asked` names the visits that wait for a person without a request, as in a dry run."""
    entries = sorted(_entries(run, set(asked)), key=lambda entry: entry.visit.number)
    own = [entry for entry in entries if not (entry.visit.workflow or entry.visit.audit)]
    known = {stage.id: stage for stage in run.workflow.stages}
    bypassed = sorted(stage for workflow, stage in run.bypassed if not workflow and stage in known)
    routes = {(entry.visit.stage.id, to) for entry in own for to in _led_to(entry)}
    routes |= {(stage, to) for stage in bypassed for to in known[stage].exits[:1]}
    visits = _latest(run, entries)
    return RunPath(
        status=run.status,
        reason=run.end.reason if run.end else None,
        detail=run.end.detail if run.end else None,
        stages=_stages(run, own, bypassed),
        routes=sorted(routes),
        visits=visits,
        omitted=len(entries) - len(visits),
        vars=dict(run.scopes[ROOT].vars),
        result=result_of(run),
    )


def _entries(run: Run, asked: set[str]) -> Iterator[_Entry]:
    yield from (_Entry(done.visit, done.status, done, index < run.reused) for index, done in enumerate(run.history))
    yield from (_Entry(done.visit, done.status, done) for done in run.audits)
    yield from (_Entry(visit, visit.cut_off_as) for visit in run.cancelled)
    for visit in run.active.values():
        state = run.state_of(visit)
        yield _Entry(visit, "waiting" if state == "running" and visit.id in asked else state)


def _led_to(entry: _Entry) -> Iterator[str]:
    if opened := entry.visit.opened:
        yield from entry.visit.stage.track_starts[:opened]
    if entry.done and entry.done.report.route:
        yield entry.done.report.route


def _stages(run: Run, own: list[_Entry], bypassed: list[str]) -> dict[str, PathStage]:
    counts = Counter(entry.visit.stage.id for entry in own)
    statuses = {entry.visit.stage.id: entry.status for entry in own}
    statuses |= {stage: "skipped" for stage in bypassed if stage in run.skipped or stage not in counts}
    active = sorted((it for it in own if it.visit.id in run.active), key=lambda it: _URGENCY.get(it.status, 0))
    statuses |= {entry.visit.stage.id: entry.status for entry in active}
    return {stage: PathStage(status=status, visits=counts[stage]) for stage, status in statuses.items()}


def _latest(run: Run, entries: list[_Entry]) -> list[PathVisit]:
    """As many as fit, and the active ones before any other."""
    wanted = sorted(entries, key=lambda entry: entry.visit.id in run.active)[-MAX_VISITS:]
    shown, room = {}, MAX_VISIT_BYTES
    for entry in reversed(wanted):
        if room <= 0:
            break
        shown[entry.visit.number] = visit = _describe(entry)
        room -= len(visit.model_dump_json())
    return [shown[number] for number in sorted(shown)]


def _describe(entry: _Entry) -> PathVisit:
    visit, done, attempt = entry.visit, entry.done, entry.visit.attempt
    report, review = done.report if done else visit.last_report, attempt.review if attempt else None
    return PathVisit(
        id=visit.id,
        stage=visit.stage.id,
        name=visit.stage.name,
        kind=visit.stage.kind,
        workflow=visit.workflow or None,
        parent=visit.parent,
        status=entry.status,
        reused=entry.reused,
        input=dict(visit.values),
        item=LoopItem(index=visit.item[0], value=visit.item[1]) if visit.item else None,
        summary=report.summary if report else None,
        output=report.output if report else {},
        route=report.route if report else None,
        refusals=[Objection(by=it.by, feedback=it.feedback) for it in visit.refusals],
        checks=[
            CheckResult(command=it.command, exit_code=it.exit_code, output=it.output)
            for it in (attempt.checks if attempt else ())
        ],
        verdict=done.verdict if done else None,
        review=review.feedback if review and review.passed else None,
        signed_by=attempt.signed_by if attempt else None,
        error=visit.error or visit.fault,
        errors=len(visit.failures),
        changes=_changes(done) if done else [],
    )


def _changes(done: Finished) -> list[VariableChange]:
    return [
        VariableChange(name=name, existed=name in done.overwrote, before=done.overwrote.get(name), after=value)
        for name, value in done.wrote.items()
    ]

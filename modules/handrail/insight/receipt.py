"""A run's receipt: what was asked, what each stage reported, and who or what let it through."""

from bisect import bisect
from collections.abc import Sequence
from itertools import islice
from typing import Any, Literal

from handrail.base.errors import NotFoundError
from handrail.base.events import Event, Usage
from handrail.base.requests import ShownFiles
from handrail.base.test_results import Names, TestSummary
from handrail.base.values import Value
from handrail.run import events as e
from handrail.run.changes import ChangeLog, Recorded, RunBeganOn, RunEndedOn
from handrail.run.record import (
    CheckResult,
    GivenAnswer,
    Outcome,
    Recorder,
    RunRecord,
    VisitNotes,
    VisitRecord,
    records_of,
)
from handrail.run.state import Run, VisitState
from handrail.runtime.projection import timestamp
from handrail.workflow.kinds import HumanStage

_MAX_FILES = 1000


class Verdict(Value):
    passed: bool
    feedback: str
    model: str | None
    checkpoint: str | None = None


class Decision(Value):
    """A person's answer to a request that was not a plain question."""

    kind: str
    prompt: str
    detail: str | None
    values: dict[str, Any]
    """With `detail`, what the person was shown."""
    by: str
    approved: bool | None
    text: str | None
    fields: dict[str, Any]
    at: str
    checkpoint: str | None = None
    """The files that the person was shown."""
    shown: ShownFiles | None = None


class Refusal(Value):
    by: e.Refuser
    feedback: str
    report: e.Report | None
    at: str


class Waiver(Value):
    """A person has allowed a change of the tests or their environment, on which the result depends."""

    stage: str
    by: str
    text: str | None
    files: Names
    tests: Names


class StageReceipt(Value):
    """`report`, `checks`, `tests`, `verdict` and `approvers` are about the visit's last report alone."""

    visit: str
    stage: str
    name: str
    kind: str
    workflow: str
    """Whose stage it is; empty for the run's own."""
    revision: int
    status: Literal["done", "skipped", "failed", "rejected", "cancelled", "unfinished"]
    state: VisitState
    """As `status`, but it says how an unfinished visit stands."""
    outcome: Outcome
    phase: str
    retries: int
    superseded: bool
    """Feedback took the run back to before this visit."""
    started_at: str
    ended_at: str | None
    usage: Usage
    report: e.Report | None
    checks: tuple[CheckResult, ...]
    tests: TestSummary | None
    tests_again: tuple[e.TestsRan, ...]
    """The `tests` gates of earlier stages that ran again here."""
    verdict: Verdict | None
    approvers: tuple[str, ...]
    overridden_by: str | None
    refusals: tuple[Refusal, ...]
    decisions: tuple[Decision, ...]
    errors: tuple[str, ...]
    checkpoint: str | None
    """The files with which it left its gate."""
    changed_since: tuple[str, ...]
    """If it has checks: the first few files that the run wrote after it."""


class Files(Value):
    """What the run did to files. What the user or another conversation changed is not among it."""

    written: tuple[str, ...]
    """By its tools, commands and checks, without what feedback or a cancelled branch took back. At most 1,000."""
    is_cut: bool
    """It wrote more than that list names."""
    uncovered: tuple[str, ...]
    """What it wrote that no checkpoint holds."""
    undone: Literal["no", "partly", "yes"]
    """Whether an undo or a restart has taken its changes back since."""
    checkpoint: str | None
    """The files that its last gate saw. None if it has changed some since."""
    too_large: str | None
    """Why checkpoints left the workspace out. No gate could then tell whether its files had changed."""


class Revision(Value):
    run_id: str
    revision: int
    hash: str
    started_at: str
    by: str
    feedback: e.Feedback | None
    vars: dict[str, Any]
    """What an amendment set."""


class Halt(Value):
    """A stop or a failure from which the run was resumed."""

    status: str
    reason: e.Reason | None
    detail: str | None
    at: str


class Receipt(RunRecord):
    called: dict[str, str]
    """The hash of each workflow that the run can call."""
    task: str
    inputs: dict[str, Any]
    started_at: str
    ended_at: str | None
    models: tuple[str, ...]
    usage: Usage
    """What all the run's revisions have used."""
    own_usage: Usage
    """What this revision alone has used."""
    revisions: tuple[Revision, ...]
    permissions: tuple[Decision, ...]
    """The answers on trusting the workflow, and on the access that it declares."""
    halts: tuple[Halt, ...]
    skipped: tuple[str, ...]
    """Stages whose `if` was false at least once."""
    stages: tuple[StageReceipt, ...]
    files: Files
    began_on: RunBeganOn | None
    ended_on: RunEndedOn | None
    tests: TestSummary | None
    """What the last `tests` gate that passed found. If none passed, what the last one found."""
    waivers: tuple[Waiver, ...]
    left_sandbox: int
    """How often permission was given to run commands outside the sandbox, or without one."""


def receipt_of(conversation_id: str, events: Sequence[Event], run_id: str | None = None) -> Receipt:
    """The receipt of a run and the revisions that led to it; by default of the conversation's current run."""
    recorder = Recorder(events)
    if (run := recorder.runs.all.get(run_id) if run_id else recorder.runs.current) is None:
        raise NotFoundError(f"Conversation {conversation_id} has no run, so there is no receipt.")
    line = recorder.runs.revisions_to(run)
    notes, kept = [recorder.notes[it.id] for it in line], {it.visit: it for it in records_of(run)}
    records = {it.visit: it for earlier in line[:-1] for it in records_of(earlier)} | kept
    changes = recorder.runs.changes
    calls = [it for it in changes.all.values() if any(it.fact.run_id == revision.id for revision in line)]
    stages = [_stage(run, records[name], it, name not in kept, calls) for name, it in notes[-1].visits.items()]
    answers = (given for it in notes[-1].visits.values() for given in it.answers)
    return Receipt(
        **dict(recorder.run_record(conversation_id, run), user=line[0].start.user),
        called={name: it.hash for name, it in run.start.workflows.items()},
        task=run.start.task,
        inputs=run.start.inputs,
        started_at=timestamp(notes[0].started_at),
        ended_at=timestamp(end.at) if (end := notes[-1].end) else None,
        models=tuple(sorted({model for it in notes for model in it.models})),
        usage=run.spent.usage,
        own_usage=run.own_usage,
        revisions=tuple(_revision(it.start, recorder.notes[it.id].started_at) for it in line),
        permissions=tuple(_decision(given) for it in notes for given in it.permissions),
        halts=tuple(Halt(**dict(halt.fact), at=timestamp(halt.at)) for it in notes for halt in it.halts),
        skipped=tuple(dict.fromkeys(stage for _, stage in run.bypassed)),
        stages=tuple(stages),
        files=_files(line, calls, changes),
        began_on=changes.began_on.get(run.first_id),
        ended_on=changes.ended_on.get(run.id) or _last_seen(run),
        tests=_last_tests(stages),
        waivers=tuple(Waiver(**dict(it)) for _, it in run.waivers),
        left_sandbox=sum(it.request.scope == "unsandboxed" and bool(it.answer.approve) for it in answers),
    )


def _last_seen(run: Run) -> RunEndedOn | None:
    """For a run whose writer was killed as it ended: the files that its last gate saw."""
    return RunEndedOn(run_id=run.id, checkpoint=run.checkpoint) if run.status == "done" and run.checkpoint else None


def _last_tests(stages: list[StageReceipt]) -> TestSummary | None:
    standing = sorted((it for it in stages if not it.superseded), key=lambda it: it.ended_at or "~")
    found = [ran for it in standing for ran in (it.tests, *(again.summary for again in it.tests_again)) if ran]
    return next(reversed([it for it in found if it.problem is None] or found), None)


def _files(line: list[Run], calls: list[Recorded], changes: ChangeLog) -> Files:
    undone = {name for fact, _ in changes.undone if fact.cause in ("undo", "restart") for name in fact.calls}
    own = [it for it in calls if it.stands or it.fact.id in undone]
    written = sorted({name for it in own for name in it.fact.files})
    is_touched = any(it.fact.id in undone for it in own)
    return Files(
        written=tuple(written[:_MAX_FILES]),
        is_cut=len(written) > _MAX_FILES or any(it.fact.count > len(it.fact.files) for it in own),
        uncovered=tuple(sorted({name for it in calls for name in it.fact.uncovered})[:_MAX_FILES]),
        undone="no" if not is_touched else "partly" if any(it.stands for it in own) else "yes",
        checkpoint=line[-1].checkpoint or None,
        too_large=next(filter(None, (changes.too_large.get(it.id) for it in line)), None),
    )


def _changed_since(record: VisitRecord, calls: list[Recorded]) -> list[str]:
    if not (record.done and any(it.files_changed for it in record.checks)):
        return []
    later = calls[bisect(calls, record.done.seq, key=lambda it: it.seq) :]
    return list(dict.fromkeys(islice((name for it in later for name in (*it.fact.files, *it.fact.uncovered)), 20)))


def _revision(started: e.RunStarted, at: float) -> Revision:
    by = started.feedback.by if started.feedback else started.amended_by or started.user
    return Revision(**dict(started), started_at=timestamp(at), by=by)


def _stage(run: Run, record: VisitRecord, notes: VisitNotes, superseded: bool, calls: list[Recorded]) -> StageReceipt:
    unfinished = "failed" if record.source.error else "unfinished"
    refusals = zip(record.refusals, notes.refused, strict=True)
    return record.shown_as(
        StageReceipt,
        revision=notes.revision,
        status=record.state if record.done else unfinished if record.is_active else "cancelled",
        superseded=superseded,
        started_at=timestamp(record.source.opened_at),
        ended_at=None if notes.ended_at is None else timestamp(notes.ended_at),
        usage=notes.usage,
        verdict=record.review and Verdict(**dict(record.review), model=notes.reviewer_model),
        approvers=_approvers(run, record, notes.answers),
        refusals=[Refusal(**dict(it), report=report, at=timestamp(at)) for it, (report, at) in refusals],
        changed_since=_changed_since(record, calls),
        decisions=map(_decision, notes.answers),
    )


def _approvers(run: Run, record: VisitRecord, answers: list[GivenAnswer]) -> list[str]:
    """A `human` stage's are those who approved its last request: an earlier one was withdrawn or refused."""
    if not isinstance(record.source.stage, HumanStage) or record.outcome != "done":
        return [record.signed_by] if record.signed_by else []
    if by := run.approver_in_advance(record.source.place):
        return [by]
    return [it.answer.by for last in answers[-1:] for it in answers[-last.request.quorum :] if it.answer.approve]


def _decision(given: GivenAnswer) -> Decision:
    return Decision(**dict(given.request) | dict(given.answer), approved=given.answer.approve, at=timestamp(given.at))

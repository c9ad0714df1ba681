"""A run's receipt: what was asked, what each stage reported, and who or what let it through."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from handrail.base.errors import NotFoundError
from handrail.base.events import Event, ModelUsed, Usage
from handrail.base.requests import WORKFLOW_SCOPE, Answered, Endorsed, Requested
from handrail.base.values import Value
from handrail.run import events as e
from handrail.run.fold import Runs
from handrail.run.state import Run, RunState, VisitState, place_of
from handrail.runtime.projection import timestamp
from handrail.tracing.tally import RunCounts


class Check(Value):
    command: str
    exit_code: int | None
    """None if it ran out of time."""
    output: str


class Verdict(Value):
    passed: bool
    feedback: str
    model: str | None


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


class Refusal(Value):
    by: Literal["protect", "check", "reviewer", "person"]
    feedback: str
    report: e.Report | None
    at: str


class StageReceipt(Value):
    """`report`, `checks`, `verdict` and `approvers` are about its last report alone."""

    visit: str
    stage: str
    name: str
    kind: str
    workflow: str
    """Whose stage it is; empty for the run's own."""
    revision: int
    status: Literal["done", "skipped", "failed", "rejected", "cancelled", "unfinished"] = "unfinished"
    state: VisitState = "running"
    """As `status`, but it says how an unfinished visit stands."""
    retries: int = 0
    superseded: bool = False
    """Feedback took the run back to before it."""
    started_at: str
    ended_at: str | None = None
    report: e.Report | None = None
    checks: tuple[Check, ...] = ()
    verdict: Verdict | None = None
    approvers: tuple[str, ...] = ()
    overridden_by: str | None = None
    refusals: tuple[Refusal, ...] = ()
    decisions: tuple[Decision, ...] = ()
    errors: tuple[str, ...] = ()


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


class Receipt(Value):
    run_id: str
    conversation_id: str
    workflow: str
    hash: str
    """Of the definition that this revision ran."""
    called: dict[str, str]
    """The hash of each workflow that it can call."""
    task: str
    inputs: dict[str, Any]
    user: str
    status: Literal["running", "waiting", "done", "stopped", "failed"]
    state: RunState
    reason: e.Reason | None
    detail: str | None
    started_at: str
    ended_at: str | None
    models: tuple[str, ...]
    usage: Usage
    """Of all its revisions."""
    own_usage: Usage
    """Of this revision alone, as are `retries` and `rejections`."""
    retries: int
    rejections: int
    revisions: tuple[Revision, ...]
    permissions: tuple[Decision, ...]
    """The answers on trusting the workflow, and on the access that it declares."""
    halts: tuple[Halt, ...]
    skipped: tuple[str, ...]
    """Stages whose `if` was false when they were last reached."""
    stages: tuple[StageReceipt, ...]


def receipt_of(conversation_id: str, events: Sequence[Event], run_id: str | None = None) -> Receipt:
    """Of a run and the revisions that led to it; by default the conversation's current run."""
    counts = RunCounts()
    for event in events:
        counts.apply(event)
    whole = counts.runs
    if (run := whole.all.get(run_id) if run_id else whole.current) is None:
        raise NotFoundError(f"Conversation {conversation_id} has no run, so there is no receipt.")
    line, own = whole.revisions_to(run), counts.of(run)
    runs, ledger, names = Runs(), _Ledger(), {it.id for it in line}
    for event in events:
        runs.apply(event)
        if (current := runs.current) and current.id in names and (current.in_turn or isinstance(event.fact, e.RunFact)):
            ledger.apply(event, current)
    return Receipt(
        run_id=run.id,
        conversation_id=conversation_id,
        workflow=run.workflow.name,
        hash=run.start.hash,
        called={name: it.hash for name, it in run.start.workflows.items()},
        task=run.start.task,
        inputs=run.start.inputs,
        user=line[0].start.user,
        status=run.status,
        state=run.state,
        reason=run.end.reason if run.end else None,
        detail=run.end.detail if run.end else None,
        started_at=ledger.revisions[0].started_at,
        ended_at=ledger.halt.at if ledger.halt else None,
        models=tuple(sorted(ledger.models)),
        usage=run.spent.usage,
        own_usage=run.own_usage,
        retries=own.retries,
        rejections=own.rejections,
        revisions=tuple(ledger.revisions),
        permissions=tuple(ledger.permissions),
        halts=tuple(ledger.halts),
        skipped=tuple(dict.fromkeys(stage for _, stage in run.bypassed)),
        stages=tuple(_as_they_stand(ledger.stages, run, counts)),
    )


def _as_they_stand(stages: dict[str, StageReceipt], run: Run, counts: RunCounts) -> Iterator[StageReceipt]:
    """A resume takes up a visit that had failed, and feedback opens those around the one that it is about."""
    kept = {*(it.id for it in run.cancelled), *(it.visit.id for it in (*run.history, *run.audits))}
    for name, stage in stages.items():
        now: dict[str, Any] = {"superseded": name not in kept}
        if visit := run.active.get(name):
            now = {"status": "failed" if visit.error else "unfinished", "state": run.state_of(visit), "ended_at": None}
        yield stage.model_copy(update=now | {"retries": counts.retries_of(run, name)})


_NO_REPORT: dict[str, Any] = {"checks": (), "verdict": None, "approvers": ()}


class _Ledger:
    def __init__(self) -> None:
        self.stages: dict[str, StageReceipt] = {}
        self.revisions: list[Revision] = []
        self.permissions: list[Decision] = []
        self.halts: list[Halt] = []
        self.halt: Halt | None = None
        self.models: set[str] = set()
        self._last_model: dict[str, str] = {}
        self._reviews: dict[str, str] = {}
        """Each visit's reviewer's thread."""
        self._asked: dict[str, tuple[str | None, Requested]] = {}
        """With the visit that asked; None if it was asked for the run as a whole."""

    def apply(self, event: Event, run: Run) -> None:
        at = timestamp(event.at)
        match fact := event.fact:
            case e.RunStarted(feedback=feedback):
                by = feedback.by if feedback else fact.amended_by or fact.user
                known = fact.model_dump(include={"run_id", "revision", "hash", "vars"})
                self.revisions.append(Revision(**known, started_at=at, by=by, feedback=feedback))
                self.halt = None
            case e.RunEnded():
                self.halt = Halt(status=fact.status, reason=fact.reason, detail=fact.detail, at=at)
                for visit in run.active.values():
                    self.stages[visit.id] = self.stages[visit.id].model_copy(update={"state": run.state_of(visit)})
            case e.RunResumed() if self.halt:
                self.halts.append(self.halt)
                self.halt = None
            case ModelUsed():
                self.models.add(fact.model)
                if fact.purpose == "reply":
                    self._last_model[fact.thread] = fact.model
            case e.StageOpened():
                visit = run.active[fact.visit]
                self.stages[visit.id] = StageReceipt(
                    visit=visit.id,
                    stage=visit.stage.id,
                    name=visit.stage.name,
                    kind=visit.stage.kind,
                    workflow=visit.workflow,
                    revision=run.start.revision,
                    started_at=at,
                )
            case e.VisitFact() if stage := self.stages.get(fact.visit):
                self.stages[fact.visit] = stage.model_copy(update=self._change(stage, fact, at, run))
            case Requested() if (fact.request.scope or "").startswith(WORKFLOW_SCOPE):
                self._asked[fact.request.id] = None, fact
            case Requested() if fact.request.kind != "question":
                if name := fact.visit or (run.chat.id if run.chat else None):
                    self._asked[fact.request.id] = name, fact
            case Answered() | Endorsed() if fact.request_id in self._asked:
                self._decide(fact, at)

    def _change(self, stage: StageReceipt, fact: e.VisitFact, at: str, run: Run) -> dict[str, Any]:
        match fact:
            case e.ReportMade():
                return {**_NO_REPORT, "report": fact.report}
            case e.CheckRan():
                check = Check(command=fact.command, exit_code=fact.exit_code, output=fact.output)
                return {"checks": (*stage.checks, check)}
            case e.ReviewStarted():
                self._reviews[fact.visit] = fact.thread
            case e.Reviewed():
                model = self._last_model.get(self._reviews.get(fact.visit, ""))
                return {"verdict": Verdict(passed=fact.passed, feedback=fact.feedback, model=model)}
            case e.SignedOff():
                return {"approvers": (fact.by,)}
            case e.ReportRefused():
                refusal = Refusal(by=fact.by, feedback=fact.feedback, report=stage.report, at=at)
                return {"refusals": (*stage.refusals, refusal)}
            case e.StageErrored():
                return {"errors": (*stage.errors, fact.detail)}
            case e.StageCancelled():
                return {"status": "cancelled", "state": next(reversed(run.cancelled)).cut_off_as, "ended_at": at}
            case e.StageFinished():
                ending = {"status": fact.status, "state": fact.status, "ended_at": at, "report": fact.report}
                if fact.verdict == "override":
                    return ending | {"overridden_by": fact.by or "user"}
                if stage.kind == "human" and fact.status == "done":
                    by = run.approver_in_advance(place_of(stage.workflow, stage.stage))
                    return ending | {"approvers": (by,) if by else self._quorum(stage)}
                return ending
        return {}

    def _decide(self, fact: Answered | Endorsed, at: str) -> None:
        (name, asked), answer = self._asked[fact.request_id], fact.answer
        decision = Decision(
            kind=asked.request.kind,
            prompt=asked.request.prompt,
            detail=asked.request.detail,
            values=asked.request.values,
            by=answer.by,
            approved=answer.approve,
            text=answer.text,
            fields=answer.fields,
            at=at,
        )
        if name is None:
            self.permissions.append(decision)
        else:
            stage = self.stages[name]
            self.stages[name] = stage.model_copy(update={"decisions": (*stage.decisions, decision)})

    def _quorum(self, stage: StageReceipt) -> tuple[str, ...]:
        """Those who approved its last request: an earlier one was withdrawn or refused."""
        last = [asked.request for name, asked in self._asked.values() if name == stage.visit][-1:]
        return tuple(it.by for request in last for it in stage.decisions[-request.quorum :] if it.approved)

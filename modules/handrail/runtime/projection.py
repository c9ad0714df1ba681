"""Events as clients see them. These shapes are a promise; the stored ones may change behind them."""

from datetime import UTC, datetime
from typing import Any

from handrail.authoring.planning import events as planning
from handrail.base import events as base
from handrail.base import requests
from handrail.base.values import Value
from handrail.chat import events as chat
from handrail.run import events as run

Shown = tuple[str, dict[str, Any]]


class PublicEvent(Value):
    seq: int
    type: str
    conversation_id: str
    run_id: str | None
    at: str
    data: dict[str, Any]


def timestamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def project(conversation_id: str, event: base.Event) -> PublicEvent:
    """One for one, so that numbers have no gaps. What is only bookkeeping becomes `internal`, with no data."""
    fact = event.fact
    if isinstance(fact, chat.ThreadFact):
        kind, data = _of_thread(fact, event.seq)
        data = {"thread": fact.thread, **data}
    elif isinstance(fact, run.RunFact):
        kind, data = _of_run(fact)
        data = {"stage": fact.stage, "visit": fact.visit, **data} if isinstance(fact, run.VisitFact) else data
    else:
        kind, data = _of_conversation(fact)
    return PublicEvent(
        seq=event.seq,
        type=kind,
        conversation_id=conversation_id,
        run_id=fact.run_id if isinstance(fact, run.RunFact) else None,
        at=timestamp(event.at),
        data={} if kind == "internal" else data,
    )


def _of_thread(fact: chat.ThreadFact, seq: int) -> Shown:
    match fact:
        case chat.MessageAdded(message=message):
            files = [file.model_dump() for file in fact.attachments]
            about = {"key": fact.key, "attachments": files, "speaker": fact.speaker}
            return "message", {"origin": message.origin, "text": fact.shown, **about}
        case chat.Replied(message=reply):
            calls = [
                {"key": f"{seq}.{index}", "name": call.name, "arguments": call.arguments}
                for index, call in enumerate(reply.calls)
            ]
            return "reply", {"text": reply.text, "calls": calls, "cut_off": fact.cut_off}
        case chat.CallStarted():
            return "tool_started", {"key": fact.key}
        case chat.CallFinished(result=result):
            return "tool_result", {"key": fact.key, "text": result.text, "error": result.error}
        case chat.CallObserved():
            outcome = {"text": fact.text, "error": "failed" if fact.failed else None}
            return "host_call", {"key": f"{seq}.0", **_fields(fact, "name", "arguments"), **outcome}
        case chat.Compacted():
            return "compacted", {"summary": fact.summary}
    return "internal", {}


def _of_run(fact: run.RunFact) -> Shown:
    progress, review = "workflow_progress", "workflow_review_progress"
    match fact:
        case run.RunStarted(workflow=workflow):
            about = _fields(fact, "hash", "task", "inputs", "started_by", "user", "approved", "revision")
            about["agent_versions"] = fact.agent_versions
            if fact.parent:
                about |= _fields(fact, "parent", "parent_hash", "amended_by", "vars")
                about["feedback"] = fact.feedback and fact.feedback.model_dump(mode="json")
            return progress, {"step": "started", "workflow": workflow.name, **about}
        case run.StageOpened():
            about = {"name": fact.name or fact.stage, "thread": fact.thread or None}
            return progress, {"step": "entered", **about, **_fields(fact, "kind", "scope", "values")}
        case run.Routed():
            return progress, {"step": "routed", **_fields(fact, "label", "confidence", "reason", "route", "chosen")}
        case run.EffectStarted():
            return progress, {"step": "effect_started", **_fields(fact, "arguments", "key")}
        case run.EffectReused():
            return progress, {"step": "effect_reused", **fact.model_dump(mode="json", include={"key", "earlier"})}
        case run.StageErrored():
            return progress, {"step": "errored", "detail": fact.detail, "retrying": fact.retry_at is not None}
        case run.StageCancelled():
            return progress, {"step": "cancelled"}
        case run.StageSkipped():
            return progress, {"step": "skipped", **_fields(fact, "stage", "scope")}
        case run.Addressed():
            about = {"origin": "user", "attachments": [], "speaker": None}
            return "message", {**_fields(fact, "thread", "visit", "stage", "text", "key"), **about}
        case run.Reminded():
            return progress, {"step": "reminded"}
        case run.StageFinished():
            how = _fields(fact, "verdict", "by", "status", "vars")
            return progress, {"step": "finished", **fact.report.model_dump(), **how}
        case run.RunResumed():
            return progress, {"step": "resumed", "fresh": fact.fresh}
        case run.ReportMade():
            return review, {"step": "reported", **fact.report.model_dump()}
        case run.CheckRan():
            return review, {"step": "checked", **_fields(fact, "command", "exit_code", "output")}
        case run.ReviewStarted():
            return review, {"step": "reviewing", "thread": fact.thread}
        case run.Reviewed():
            return review, {"step": "reviewed", **_fields(fact, "passed", "feedback", "suggested_stage", "final")}
        case run.SignedOff():
            return review, {"step": "signed_off", "by": fact.by}
        case run.ReportRefused():
            return review, {"step": "refused", **_fields(fact, "by", "feedback")}
        case run.RunEnded():
            kind = "workflow_completed" if fact.status == "done" else "workflow_stopped"
            return kind, _fields(fact, "status", "reason", "detail")
    return "internal", {}


def _of_conversation(fact: base.Fact) -> Shown:
    match fact:
        case base.TurnStarted():
            return "turn_started", {}
        case base.TurnEnded():
            return "turn_ended", _fields(fact, "reason", "detail")
        case base.ModelUsed():
            return "usage", {**_fields(fact, "thread", "model", "purpose"), **fact.usage.model_dump()}
        case base.Notice():
            return "notice", _fields(fact, "text", "level")
        case planning.PlanRefused():
            return "plan_refused", _fields(fact, "plan_id", "detail", "cancelled")
        case planning.PlanFact():
            return fact.TYPE, {"plan_id": fact.plan_id}
        case requests.Requested():
            return "request", fact.request.model_dump(mode="json")
        case requests.Answered():
            return "answer", {"request_id": fact.request_id, **fact.answer.model_dump()}
        case requests.Endorsed():
            return "endorsement", {"request_id": fact.request_id, **fact.answer.model_dump()}
        case requests.Withdrawn():
            return "request_withdrawn", {"request_id": fact.request_id}
    return "internal", {}


def _fields(fact: base.Fact, *names: str) -> dict[str, Any]:
    return {name: getattr(fact, name) for name in names}

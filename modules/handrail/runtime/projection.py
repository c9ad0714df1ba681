"""Turns stored events into public events, whose shapes are in `event_data.py`."""

from datetime import UTC, datetime
from functools import cache, reduce
from operator import or_
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, RootModel, create_model

from handrail.authoring.planning import events as planning
from handrail.base import events as base
from handrail.base import requests
from handrail.base.values import Value
from handrail.chat import events as chat
from handrail.run import events as run
from handrail.run.record import tracks_around
from handrail.runtime import event_data as public

_Computed = tuple[str, public.Json]
"""A public event's `type`, and the part of its `data` that can't be copied from the stored fields of the same name."""

_PROGRESS, _GATE = "workflow_progress", "workflow_review_progress"
_OF_A_REVISION = set(public.StartedStep.__optional_keys__)
_COPIED: dict[type[base.Fact], _Computed] = {
    base.TurnStarted: ("turn_started", {}),
    base.TurnEnded: ("turn_ended", {}),
    base.Notice: ("notice", {}),
    chat.CallStarted: ("tool_started", {}),
    chat.Compacted: ("compacted", {}),
    requests.Withdrawn: ("request_withdrawn", {}),
    run.RunResumed: (_PROGRESS, {"step": "resumed"}),
    run.Routed: (_PROGRESS, {"step": "routed"}),
    run.Reminded: (_PROGRESS, {"step": "reminded"}),
    run.EffectStarted: (_PROGRESS, {"step": "effect_started"}),
    run.StageCancelled: (_PROGRESS, {"step": "cancelled"}),
    run.CheckRan: (_GATE, {"step": "checked"}),
    run.ReviewStarted: (_GATE, {"step": "reviewing"}),
    run.Reviewed: (_GATE, {"step": "reviewed"}),
    run.SignedOff: (_GATE, {"step": "signed_off"}),
    run.ReportRefused: (_GATE, {"step": "refused"}),
}
"""The facts that need nothing worked out."""


class PublicEvent(Value):
    seq: int
    type: str
    conversation_id: str
    run_id: str | None
    at: str
    data: dict[str, Any]


@cache
def typed_event() -> type[RootModel[Any]]:
    """`PublicEvent` as a union with a model for each `type`. It is slow to build, so only the OpenAPI file uses it."""
    models = []
    for name, data in public.DATA.items():
        fields: dict[str, Any] = {"type": Literal[name], "data": data}
        models.append(create_model(f"{name.title().replace('_', '')}Event", __base__=PublicEvent, **fields))
    union: Any = Annotated[reduce(or_, models), Field(discriminator="type")]
    return create_model("TypedEvent", __base__=RootModel[union])


def timestamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def project(conversation_id: str, event: base.Event) -> PublicEvent:
    """One for one, so that numbers have no gaps. What is only bookkeeping becomes `internal`, with no data."""
    fact = event.fact
    run_id = fact.run_id if isinstance(fact, run.RunFact) else None
    kind, computed = _COPIED.get(type(fact)) or (_of_run(fact) if run_id else _of_conversation(fact, event.seq))
    copied = {name: getattr(fact, name) for name in _fields(kind, computed.get("step")) if name not in computed}
    return PublicEvent(
        seq=event.seq,
        type=kind,
        conversation_id=conversation_id,
        run_id=run_id,
        at=timestamp(event.at),
        data=computed | copied,
    )


@cache
def _fields(kind: str, step: str | None) -> tuple[str, ...]:
    """The fields that such an event always has."""
    shape = public.DATA[kind]
    if step:
        shape = next(it for it in get_args(shape) if step in get_args(it.__annotations__["step"]))
    required = getattr(shape, "__required_keys__", ())
    return tuple(name for name in shape.__annotations__ if name in required)


def _of_run(fact: base.Fact) -> _Computed:
    match fact:
        case run.StageOpened():
            where = {"within": _within(fact.scope), "thread": fact.thread or None}
            return _PROGRESS, {"step": "entered", "name": fact.name or fact.stage, **where}
        case run.StageFinished():
            return _PROGRESS, {"step": "finished", **fact.report.model_dump()}
        case run.StageSkipped():
            return _PROGRESS, {"step": "skipped", "within": _within(fact.scope)}
        case run.StageErrored():
            return _PROGRESS, {"step": "errored", "retrying": fact.retry_at is not None}
        case run.EffectReused():
            return _PROGRESS, {"step": "effect_reused", **fact.model_dump(mode="json", include={"earlier"})}
        case run.ReportMade():
            return _GATE, {"step": "reported", **fact.report.model_dump()}
        case run.RunStarted():
            revised = fact.model_dump(mode="json", include=_OF_A_REVISION) if fact.parent else {}
            return _PROGRESS, {"step": "started", "workflow": fact.workflow.name, **revised}
        case run.RunEnded():
            return "workflow_completed" if fact.status == "done" else "workflow_stopped", {}
        case run.Addressed(visit=visit, stage=stage):
            return "message", {"origin": "user", "attachments": [], "speaker": None, "visit": visit, "stage": stage}
    return "internal", {}


def _of_conversation(fact: base.Fact, seq: int) -> _Computed:
    match fact:
        case chat.MessageAdded():
            files = [file.model_dump() for file in fact.attachments]
            return "message", {"origin": fact.message.origin, "text": fact.shown, "attachments": files}
        case chat.Replied(message=reply):
            calls = [
                public.CallData(key=f"{seq}.{index}", name=call.name, arguments=call.arguments)
                for index, call in enumerate(reply.calls)
            ]
            return "reply", {"text": reply.text, "calls": calls}
        case chat.CallFinished(result=result):
            return "tool_result", {"text": result.text, "error": result.error}
        case chat.CallObserved():
            return "host_call", {"key": f"{seq}.0", "error": "failed" if fact.failed else None}
        case base.ModelUsed():
            return "usage", fact.usage.model_dump()
        case planning.PlanFact():
            return fact.TYPE, {}
        case requests.Requested():
            return "request", fact.request.model_dump(mode="json")
        case requests.Answered():
            return "answer", fact.answer.model_dump()
        case requests.Endorsed():
            return "endorsement", fact.answer.model_dump()
    return "internal", {}


def _within(scope: str) -> list[public.TrackData]:
    return [{"visit": visit, "number": number} for visit, number in tracks_around(scope)]

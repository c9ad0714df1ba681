"""The `data` of each public event. The OpenAPI file and the web client's types are generated from these.

They are typed dictionaries because `PublicEvent.data` is a dictionary to Python callers, and because a poll need not
validate what the log has validated already. They are a promise: fields may be added, and nothing else may change.
"""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field, GetPydanticSchema
from typing_extensions import TypedDict

from handrail.base.effects import PastEffect
from handrail.base.requests import Request
from handrail.chat.events import Attachment
from handrail.run.events import Actor, Ending, Feedback, Reason, Refuser

Json = dict[str, Any]


def _dump_of(model: type) -> GetPydanticSchema:
    """Marks a dictionary that has the fields of `model`."""
    return GetPydanticSchema(lambda _, handler: handler(model))


class NoData(TypedDict):
    pass


class InThread(TypedDict):
    thread: str


class MessageData(InThread):
    """Only a message that was aimed at one working agent has `visit` and `stage`."""

    origin: Literal["user", "handrail"]
    text: str
    key: str | None
    attachments: list[Annotated[Json, _dump_of(Attachment)]]
    speaker: str | None
    visit: NotRequired[str]
    stage: NotRequired[str]


class CallData(TypedDict):
    """`arguments` is JSON as the model wrote it, so it may be malformed."""

    key: str
    name: str
    arguments: str


class ReplyData(InThread):
    text: str
    calls: list[CallData]
    cut_off: bool


class ToolStartedData(InThread):
    key: str


class ToolResultData(ToolStartedData):
    text: str
    error: str | None


class HostCallData(CallData, ToolResultData):
    pass


class CompactedData(InThread):
    summary: str


class UsageData(InThread):
    model: str
    purpose: Literal["reply", "summary"]
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cost: float | None


class TurnEndedData(TypedDict):
    reason: Literal["finished", "interrupted", "limit", "error"]
    detail: str | None


class NoticeData(TypedDict):
    text: str
    level: Literal["info", "error"]


class OfRequest(TypedDict):
    request_id: str


class AnswerData(OfRequest):
    approve: bool | None
    text: str | None
    remember: bool
    remember_all: bool
    by: str
    fields: Json


class OfPlan(TypedDict):
    plan_id: str


class PlanRefusedData(OfPlan):
    detail: str
    cancelled: bool


class RunEndedData(TypedDict):
    status: Literal["done", "stopped", "failed"]
    reason: Reason | None
    detail: str | None


class StartedStep(TypedDict):
    """Only a revision has `parent` and the fields after it."""

    step: Literal["started"]
    workflow: str
    hash: str
    task: str
    inputs: Json
    started_by: Actor
    user: str
    approved: tuple[str, ...]
    revision: int
    agent_versions: dict[str, int]
    parent: NotRequired[str]
    parent_hash: NotRequired[str | None]
    amended_by: NotRequired[str | None]
    vars: NotRequired[Json]
    feedback: NotRequired[Annotated[Json, _dump_of(Feedback)] | None]


class ResumedStep(TypedDict):
    step: Literal["resumed"]
    fresh: bool


class TrackData(TypedDict):
    """A branch, a pass, an item or a called workflow: the visit that opened it, and its number there, from 0."""

    visit: str
    number: int


class InScope(TypedDict):
    stage: str
    scope: str
    within: Annotated[list[TrackData], Field(description="The tracks that it lies in, the outermost first")]


class SkippedStep(InScope):
    step: Literal["skipped"]


class InVisit(TypedDict):
    stage: str
    visit: str


class EnteredStep(InScope):
    step: Literal["entered"]
    visit: str
    name: str
    kind: str
    thread: str | None
    values: Json


class BareStep(InVisit):
    step: Literal["reminded", "cancelled"]


class RoutedStep(InVisit):
    step: Literal["routed"]
    label: str | None
    confidence: float
    reason: str
    route: str | None
    chosen: str | None


class EffectStartedStep(InVisit):
    step: Literal["effect_started"]
    arguments: Json
    key: str


class EffectReusedStep(InVisit):
    step: Literal["effect_reused"]
    key: str
    earlier: Annotated[Json, _dump_of(PastEffect)] | None


class ErroredStep(InVisit):
    step: Literal["errored"]
    detail: str
    retrying: bool


class WithReport(InVisit):
    summary: str
    route: str | None
    output: Json


class FinishedStep(WithReport):
    step: Literal["finished"]
    verdict: Literal["pass", "override"] | None
    by: str | None
    status: Ending
    vars: Json


class ReportedStep(WithReport):
    step: Literal["reported"]


class CheckedStep(InVisit):
    step: Literal["checked"]
    command: str
    exit_code: int | None
    output: str


class ReviewingStep(InVisit):
    step: Literal["reviewing"]
    thread: str


class ReviewedStep(InVisit):
    step: Literal["reviewed"]
    passed: bool
    feedback: str
    suggested_stage: str | None
    final: bool


class SignedOffStep(InVisit):
    step: Literal["signed_off"]
    by: str


class RefusedStep(InVisit):
    step: Literal["refused"]
    by: Refuser
    feedback: str


_RunStep = StartedStep | ResumedStep | SkippedStep | EnteredStep
_VisitStep = BareStep | RoutedStep | EffectStartedStep | EffectReusedStep | ErroredStep | FinishedStep
GateStep = ReportedStep | CheckedStep | ReviewingStep | ReviewedStep | SignedOffStep | RefusedStep

DATA: dict[str, Any] = {
    "message": MessageData,
    "reply": ReplyData,
    "tool_started": ToolStartedData,
    "tool_result": ToolResultData,
    "host_call": HostCallData,
    "compacted": CompactedData,
    "usage": UsageData,
    "turn_ended": TurnEndedData,
    "notice": NoticeData,
    "request": Request,
    "request_withdrawn": OfRequest,
    "workflow_progress": _RunStep | _VisitStep,
    "workflow_review_progress": GateStep,
    "plan_refused": PlanRefusedData,
    **dict.fromkeys(("answer", "endorsement"), AnswerData),
    **dict.fromkeys(("workflow_completed", "workflow_stopped"), RunEndedData),
    **dict.fromkeys(("plan_started", "plan_ready", "plan_changed", "plan_confirmed"), OfPlan),
    **dict.fromkeys(("turn_started", "internal"), NoData),
}
"""The type of an event's `data`, by the event's `type`."""

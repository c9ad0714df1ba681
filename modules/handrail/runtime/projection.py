"""Public events: what scripts and clients are told of each stored fact.

`SHAPES` is their one listing. `project` reads an event's `data` by it, and `typed_event` takes the types of that data
from the facts' own fields, for the OpenAPI file and the web client. A stored field is private until it is listed here.
What is listed is a promise: fields may be added, and nothing else may change.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache, reduce
from operator import attrgetter, or_
from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field, RootModel, create_model
from pydantic_core import to_jsonable_python
from typing_extensions import TypedDict

from handrail.authoring.planning import plan as planning
from handrail.base import events as base
from handrail.base import requests
from handrail.base.test_results import TestSummary
from handrail.base.values import Value
from handrail.chat import events as chat
from handrail.run import changes
from handrail.run import events as run
from handrail.run.record import Cause, Outcome, Track, cause_of, outcome_of, tracks_around


class PublicEvent(Value):
    seq: int
    type: str
    conversation_id: str
    run_id: str | None
    at: str
    data: dict[str, Any]


class CallData(Value):
    """`arguments` is JSON as the model wrote it, so it may be malformed."""

    key: str
    name: str
    arguments: str


_JSON_TYPES = {str, int, float, bool, dict, type(None)}
"""Values that are public as they are. A fact's dictionaries hold only JSON."""

Computed = tuple[Any, Callable[[Any, int], Any]]
"""A field's type, and the function that works its value out from the fact and the event's number."""


class Shape:
    def __init__(self, type: str, copied: str = "", *, step: str | None = None, **computed: Computed) -> None:
        """`copied` lists the fact's fields that are public as they are. `report.summary` is public as `summary`."""
        self.type, self.step, self.computed = type, step, computed
        self.copied = {path.rpartition(".")[2]: path for path in copied.split()}
        self._getters = [(name, attrgetter(path)) for name, path in self.copied.items()]

    def data(self, fact: base.Fact, seq: int) -> dict[str, Any]:
        data: dict[str, Any] = {"step": self.step} if self.step else {}
        for name, get in self._getters:
            data[name] = it if type(it := get(fact)) in _JSON_TYPES else _as_json(it)
        for name, (_, work_out) in self.computed.items():
            data[name] = it if type(it := work_out(fact, seq)) in _JSON_TYPES else _as_json(it)
        return data

    def types(self, fact: type[base.Fact]) -> dict[str, Any]:
        def type_of(model: Any, name: str) -> Any:
            return model.model_fields[name].annotation

        copied = {name: reduce(type_of, path.split("."), fact) for name, path in self.copied.items()}
        computed = {name: annotation for name, (annotation, _) in self.computed.items()}
        return ({"step": Literal[self.step]} if self.step else {}) | copied | computed


def _as_json(value: object) -> Any:
    return [] if value in ((), []) else to_jsonable_python(value)


def _progress(step: str, copied: str = "", **computed: Computed) -> Shape:
    return Shape("workflow_progress", f"stage visit {copied}", step=step, **computed)


def _gate(step: str, copied: str, **computed: Computed) -> Shape:
    return Shape("workflow_review_progress", f"stage visit {copied}", step=step, **computed)


def _all_of(name: str, model: type[Value]) -> str:
    return " ".join(f"{name}.{field}" for field in model.model_fields)


def _calls(fact: chat.Replied, seq: int) -> list[CallData]:
    return [CallData(key=f"{seq}.{n}", name=it.name, arguments=it.arguments) for n, it in enumerate(fact.message.calls)]


_START = "hash task inputs started_by user approved tests revision agent_versions"
_OF_START: dict[str, Any] = {
    "step": "started",
    "workflow": (str, lambda it, _: it.workflow.name),
    "cause": (Cause, lambda it, _: cause_of(it)),
}
_WITHIN: Computed = list[Track], lambda it, _: tracks_around(it.scope)
_ANSWER = f"request_id {_all_of('answer', requests.Answer)}"

SHAPES: dict[type[base.Fact], Shape] = {
    base.TurnStarted: Shape("turn_started"),
    base.TurnEnded: Shape("turn_ended", "reason detail"),
    base.Notice: Shape("notice", "text level progress"),
    base.ModelUsed: Shape("usage", f"thread model purpose {_all_of('usage', base.Usage)}"),
    chat.MessageAdded: Shape(
        "message", "thread message.origin key attachments speaker", text=(str, lambda it, _: it.shown)
    ),
    run.Addressed: Shape(
        "message",
        "thread text key visit stage",
        origin=(Literal["user"], lambda *_: "user"),
        attachments=(list[chat.Attachment], lambda *_: []),
        speaker=(None, lambda *_: None),
    ),
    chat.Replied: Shape("reply", "thread message.text cut_off", calls=(list[CallData], _calls)),
    chat.CallStarted: Shape("tool_started", "thread key"),
    chat.CallFinished: Shape("tool_result", "thread key result.text result.error"),
    chat.CallObserved: Shape(
        "host_call",
        "thread name arguments text",
        key=(str, lambda _, seq: f"{seq}.0"),
        error=(str | None, lambda it, _: "failed" if it.failed else None),
    ),
    chat.Compacted: Shape("compacted", "thread summary"),
    requests.Requested: Shape("request", _all_of("request", requests.Request)),
    requests.Answered: Shape("answer", _ANSWER),
    requests.Endorsed: Shape("endorsement", _ANSWER),
    requests.Withdrawn: Shape("request_withdrawn", "request_id"),
    changes.FilesChanged: Shape("files_changed", "key change visit stage by files count uncovered"),
    changes.FilesUndone: Shape("files_undone", "change cause redo files count kept"),
    changes.WorkspaceTooLarge: Shape(
        "notice",
        text=(str, lambda it, _: it.text),
        level=(Literal["info", "error"], lambda *_: "error"),
        progress=(None, lambda *_: None),
    ),
    planning.PlanStarted: Shape("plan_started", "plan_id"),
    planning.PlanReady: Shape("plan_ready", "plan_id"),
    planning.PlanChanged: Shape("plan_changed", "plan_id"),
    planning.PlanConfirmed: Shape("plan_confirmed", "plan_id"),
    planning.PlanRefused: Shape("plan_refused", "plan_id detail cancelled"),
    run.RunStarted: Shape("workflow_progress", _START, **_OF_START),
    run.RunResumed: Shape("workflow_progress", "fresh", step="resumed"),
    run.RunEnded: Shape("workflow_stopped", "status reason detail"),
    run.StageSkipped: Shape("workflow_progress", "stage scope", step="skipped", within=_WITHIN),
    run.StageOpened: _progress(
        "entered",
        "scope kind values",
        name=(str, lambda it, _: it.name or it.stage),
        thread=(str | None, lambda it, _: it.thread or None),
        within=_WITHIN,
    ),
    run.TestsFound: _progress("tests_found", "command source has_report checkpoint"),
    run.Reminded: _progress("reminded"),
    run.Routed: _progress("routed", "label confidence reason route chosen"),
    run.EffectStarted: _progress("effect_started", "arguments key"),
    run.EffectReused: _progress("effect_reused", "key earlier"),
    run.StageErrored: _progress("errored", "detail", retrying=(bool, lambda it, _: it.retry_at is not None)),
    run.StageCancelled: _progress("cancelled"),
    run.StageFinished: _progress(
        "finished",
        "report.summary report.route report.output verdict by status vars checkpoint",
        outcome=(Outcome, lambda it, _: outcome_of(it)),
    ),
    run.ReportMade: _gate("reported", "report.summary report.route report.output"),
    run.CheckRan: _gate("checked", "command exit_code output checkpoint origin"),
    run.TestsRan: _gate("tested", "checkpoint origin", result=(TestSummary, lambda it, _: it.summary)),
    run.TestsAnswered: _gate("tests_answered", "approved by text files tests changes checkpoint"),
    run.FilesDiffered: _gate("files_differed", "files count by voids checkpoint"),
    run.ChangeAnswered: _gate("change_answered", "approved by text files changes checkpoint"),
    run.ReviewStarted: _gate("reviewing", "thread checkpoint"),
    run.Reviewed: _gate("reviewed", "passed feedback suggested_stage final checkpoint"),
    run.SignedOff: _gate("signed_off", "by checkpoint"),
    run.ReportRefused: _gate("refused", "by feedback checkpoint"),
}
_REVISED = Shape("workflow_progress", f"{_START} parent parent_hash amended_by vars feedback", **_OF_START)
_COMPLETED = Shape("workflow_completed", "status reason detail")
_INTERNAL = Shape("internal")


def project(conversation_id: str, event: base.Event) -> PublicEvent:
    """One for one, so that numbers have no gaps. What is only bookkeeping becomes `internal`, with no data."""
    fact = event.fact
    shape = SHAPES.get(type(fact), _INTERNAL)
    if isinstance(fact, run.RunStarted) and fact.parent:
        shape = _REVISED
    elif isinstance(fact, run.RunEnded) and fact.status == "done":
        shape = _COMPLETED
    return PublicEvent(
        seq=event.seq,
        type=shape.type,
        conversation_id=conversation_id,
        run_id=fact.run_id if isinstance(fact, run.RunFact | changes.FileFact) else None,
        at=timestamp(event.at),
        data=shape.data(fact, event.seq),
    )


def timestamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@cache
def typed_event() -> type[RootModel[Any]]:
    """`PublicEvent` as a union with a model for each `type`. It is slow to build, so only the OpenAPI file uses it."""
    every = list(SHAPES.items())
    every += [(run.RunStarted, _REVISED), (run.RunEnded, _COMPLETED), (base.Fact, _INTERNAL)]
    steps: dict[str, dict[str | None, dict[str, Any]]] = {}
    for fact, shape in every:
        known = steps.setdefault(shape.type, {}).setdefault(shape.step, shape.types(fact))
        # Where two shapes have one type and step, the fields that only the second has are optional.
        known |= {name: NotRequired[it] for name, it in shape.types(fact).items() if name not in known}
    models = []
    for name, own in steps.items():
        named = {_class_name(f"{step}_step" if step else f"{name}_data"): fields for step, fields in own.items()}
        data = [TypedDict(title, fields) for title, fields in named.items()]  # type: ignore[operator]
        fields: dict[str, Any] = {"type": Literal[name], "data": reduce(or_, data)}
        models.append(create_model(_class_name(f"{name}_event"), __base__=PublicEvent, **fields))
    union: Any = Annotated[reduce(or_, models), Field(discriminator="type")]
    return create_model("TypedEvent", __base__=RootModel[union])


def _class_name(name: str) -> str:
    return name.title().replace("_", "")

"""Requests to a person, and their answers."""

from typing import Any, Literal

from handrail.base.events import Event, Fact
from handrail.base.values import Value


class Ask(Value):
    """What a person is asked."""

    kind: Literal["question", "permission", "approval", "form"]
    prompt: str
    detail: str | None = None
    """The full command, address or report that the answer is about."""
    options: tuple[str, ...] = ()
    scope: str | None = None
    """What a permission allows. With a scope it may be granted for the whole conversation, or by `--yes`."""
    stage: str | None = None
    strict: bool = False
    """The answer must be one of `options`."""
    values: dict[str, Any] = {}
    """The data that it is about, whole."""
    fields: dict[str, dict[str, Any]] = {}
    """What can be filled in or changed, as a workflow's fields are written."""
    approvers: tuple[str, ...] | None = None
    """The users who may answer; if empty, any. None: it is for the conversation's owner."""
    barred: str | None = None
    """Who may not approve it."""
    quorum: int = 1

    def meant_by(self, typed: str) -> str:
        """The terminal numbers the options, so there a number stands for one, unless it is itself an option."""
        numbered = {str(number): option for number, option in enumerate(self.options, 1)}
        return typed if typed.strip() in self.options else numbered.get(typed.strip(), typed)


class Request(Ask):
    id: str
    approved_by: tuple[str, ...] = ()


class Answer(Value):
    approve: bool | None = None
    text: str | None = None
    remember: bool = False
    """Grant the permission's scope for the rest of the conversation."""
    by: str = "user"
    fields: dict[str, Any] = {}

    def with_text(self, lead: str) -> str:
        """`lead`, followed by what the person wrote."""
        return f"{lead}: {self.text}" if self.text else f"{lead}."


class Requested(Fact):
    TYPE = "requested"
    key: str
    """Names the place that asks, so that it finds its answer when it runs again."""
    request: Request
    visit: str | None = None
    """The engine's visit that asks; None for the conversation's own agent."""


class Answered(Fact):
    TYPE = "answered"
    request_id: str
    answer: Answer


class Endorsed(Fact):
    """An approval that does not yet make the quorum."""

    TYPE = "endorsed"
    request_id: str
    answer: Answer


class Withdrawn(Fact):
    """The work that asked was stopped, so no answer is wanted."""

    TYPE = "withdrawn"
    request_id: str


class Suspended(Exception):
    """Unwinds a turn that waits for a person. The same code runs again once they have answered."""


class Requests:
    """The fold of a conversation's requests."""

    def __init__(self) -> None:
        self.open: dict[str, Request] = {}
        self.all: dict[str, Request] = {}
        self.engine: set[str] = set()
        """The ids of those that the engine asked."""
        self.ids: dict[str, str] = {}
        self.answers: dict[str, Answer] = {}
        self.granted: set[str] = set()
        self.count = 0

    @property
    def own(self) -> list[Request]:
        """The open ones that hold up the conversation's own agent."""
        return [request for request in self.open.values() if request.id not in self.engine]

    def apply(self, event: Event) -> None:
        match event.fact:
            case Endorsed(request_id=request_id, answer=answer):
                approved_by = (*self.open[request_id].approved_by, answer.by)
                endorsed = self.open[request_id].model_copy(update={"approved_by": approved_by})
                self.open[request_id] = self.all[request_id] = endorsed
            case Requested(key=key, request=request, visit=visit):
                self.open[request.id] = self.all[request.id] = request
                if visit:
                    self.engine.add(request.id)
                self.ids[key] = request.id
                self.count += 1
            case Answered(request_id=request_id, answer=answer):
                scope = self.open.pop(request_id).scope
                self.answers[request_id] = answer
                if scope and answer.approve and answer.remember:
                    self.granted.add(scope)
            case Withdrawn(request_id=request_id):
                self.open.pop(request_id, None)

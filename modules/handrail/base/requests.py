"""Requests to a person, and their answers."""

from typing import Literal

from handrail.base.events import Event, Fact
from handrail.base.values import Value


class Ask(Value):
    """What a person is asked."""

    kind: Literal["question", "permission", "approval"]
    prompt: str
    detail: str | None = None
    """The full command, address or report that the answer is about."""
    options: tuple[str, ...] = ()
    scope: str | None = None
    """What a permission allows. With a scope it may be granted for the whole conversation, or by `--yes`."""
    stage: str | None = None


class Request(Ask):
    id: str


class Answer(Value):
    approve: bool | None = None
    text: str | None = None
    remember: bool = False
    """Grant the permission's scope for the rest of the conversation."""
    by: str = "user"


class Requested(Fact):
    TYPE = "requested"
    key: str
    """Names the place that asks, so that it finds its answer when it runs again."""
    request: Request


class Answered(Fact):
    TYPE = "answered"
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
        self.ids: dict[str, str] = {}
        self.answers: dict[str, Answer] = {}
        self.granted: set[str] = set()
        self.count = 0

    def apply(self, event: Event) -> None:
        match event.fact:
            case Requested(key=key, request=request):
                self.open[request.id] = request
                self.ids[key] = request.id
                self.count += 1
            case Answered(request_id=request_id, answer=answer):
                scope = self.open.pop(request_id).scope
                self.answers[request_id] = answer
                if scope and answer.approve and answer.remember:
                    self.granted.add(scope)
            case Withdrawn(request_id=request_id):
                del self.open[request_id]

"""Asking a person, in a way that survives a restart."""

from collections.abc import Callable
from dataclasses import dataclass

from handrail.base.effects import PastEffect
from handrail.base.events import Fact
from handrail.base.requests import Answer, Answered, Ask, Flag, Request, Requested, Requests, Suspended, Withdrawn
from handrail.store.journal import Journal


@dataclass(frozen=True)
class Person:
    journal: Journal
    requests: Requests
    flag_for: Callable[[Request], Flag | None] = lambda _: None
    """The command-line flag that grants a request in the person's place, if one does."""
    on_behalf: Callable[[], tuple[str, str]] | None = None
    """The visit and the stage that ask, if the engine does. It raises once they no longer want to know."""

    async def ask(self, key: str, ask: Ask) -> Answer:
        """The answer to what was asked under `key`. While there is none, this raises `Suspended`."""
        requests = self.requests
        request_id = requests.ids.get(key, "")
        if request_id in requests.answers:
            return requests.answers[request_id]
        if request_id in requests.open:
            raise Suspended
        if requests.grants.cover(ask):
            return Answer(approve=True, remember=True)
        await self.journal.decide(lambda: [self._request(key, ask)])
        await self.grant_open()
        if requests.ids[key] not in requests.answers:
            raise Suspended
        return requests.answers[requests.ids[key]]

    async def ask_again(self, request_id: str, done_before: tuple[PastEffect, ...]) -> None:
        """Replace an open request. With its new id, no answer that was given to the old one counts for it."""

        def decide() -> list[Fact]:
            if (old := self.requests.open.get(request_id)) is None:
                return []
            key = next(key for key, name in self.requests.ids.items() if name == request_id)
            ask = Ask(**{name: getattr(old, name) for name in Ask.model_fields} | {"done_before": done_before})
            return [Withdrawn(request_id=request_id), self._request(key, ask, (*old.replaces, request_id))]

        await self.journal.decide(decide)

    async def grant_open(self) -> None:
        """Grant the waiting permissions that a flag covers. Each is logged like any other answer."""
        if self._flag_answers():
            await self.journal.decide(self._flag_answers)

    def _flag_answers(self) -> list[Fact]:
        flags = {request.id: self.flag_for(request) for request in self.requests.open.values()}
        return [Answered(request_id=name, answer=Answer(approve=True, by=by)) for name, by in flags.items() if by]

    def _request(self, key: str, ask: Ask, replaces: tuple[str, ...] = ()) -> Fact:
        visit, stage = self.on_behalf() if self.on_behalf else (None, ask.stage)
        name = f"{self.journal.conversation_id}.q{self.requests.count + 1}"
        request = Request(id=name, replaces=replaces, **dict(ask) | {"stage": stage})
        return Requested(key=key, request=request, visit=visit)

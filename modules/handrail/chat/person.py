"""Asking a person, in a way that survives a restart."""

from handrail.base.requests import Answer, Answered, Ask, Request, Requested, Requests, Suspended
from handrail.store.journal import Journal


class Person:
    def __init__(self, journal: Journal, requests: Requests, *, grant_all: bool = False) -> None:
        self._journal = journal
        self._requests = requests
        self._grant_all = grant_all

    async def ask(self, key: str, ask: Ask) -> Answer:
        """The answer to what was asked under `key`. While there is none, this raises `Suspended`."""
        requests = self._requests
        request_id = requests.ids.get(key, "")
        if request_id in requests.answers:
            return requests.answers[request_id]
        if request_id in requests.open:
            raise Suspended
        if ask.scope in requests.granted:
            return Answer(approve=True, remember=True)
        request = Request(id=f"{self._journal.conversation_id}.q{requests.count + 1}", **dict(ask))
        await self._journal.commit(Requested(key=key, request=request))
        await self.grant_open()
        if request.id in requests.open:
            raise Suspended
        return requests.answers[request.id]

    async def grant_open(self) -> None:
        """Under `--yes`, grant the permissions that are waiting. Each is logged like any other answer."""
        if self._grant_all:
            answer = Answer(approve=True, by="--yes")
            waiting = [request.id for request in self._requests.open.values() if request.scope]
            await self._journal.commit(*(Answered(request_id=request_id, answer=answer) for request_id in waiting))

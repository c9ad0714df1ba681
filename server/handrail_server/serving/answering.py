"""Answers that reach a server, from a conversation's owner or from an approver, who sees nothing but the request.

An approval link gives one person's answer to one request, under the rules for any answer of theirs.
"""

import asyncio
import time
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from pydantic import Field

from handrail.base.errors import ConflictError, DamagedLogError, NotFoundError, UsageError
from handrail.base.requests import Request
from handrail.base.values import Value
from handrail.runtime.commands import Respond
from handrail.runtime.preconditions import WHY_WITHDRAWN, answer, check_right, may_answer
from handrail.runtime.projection import timestamp
from handrail.store.requests import DecisionState, StoredLink
from handrail_server.serving.service import Service
from handrail_server.serving.views import View

_PATIENCE_SECONDS = 10
LINKED_KINDS = ("approval", "form")
PATH = "/approve/"


class RequestState(Value):
    request_id: str
    state: DecisionState
    approved_by: tuple[str, ...]
    quorum: int
    settled_by: str | None = Field(description="Whose answer ended it")


async def view_of_request(service: Service, request_id: str, user: str | None) -> View:
    """The request's conversation, up to date. Only its owner and its approvers find it. The operator is None."""
    unknown = NotFoundError(f"There is no request {request_id[:80]!r}.")
    try:
        listing = await service.handrail.store.catalogue.find(request_id.partition(".")[0])
    except NotFoundError:
        raise unknown from None
    if not await service.still_serves(listing.owner, user):
        raise unknown
    try:
        view = await service.view(listing.id, listing.owner)
        await view.catch_up()
    except (DamagedLogError, NotFoundError):
        if listing.owner == user:
            raise
        raise unknown from None
    request = view.summary.requests.all.get(request_id)
    if request is None or not (listing.owner == user or may_answer(request, user or "")):
        raise unknown
    return view


async def give_answer(service: Service, view: View, respond: Respond) -> bool:
    """Submit an answer. False if it is stored, and still waits for the conversation's writer."""
    model = service.handrail.models.get()
    if not answer(view.summary, respond, model):
        return True
    if not await service.submit(view, respond, wait=_PATIENCE_SECONDS):
        return False
    # Another process may have taken it, and found that another answer or a timeout was first.
    answer(view.summary, respond, model)
    return True


def state_of(view: View, request_id: str) -> RequestState:
    requests = view.summary.requests
    request, given = requests.all[request_id], requests.answers.get(request_id)
    state: DecisionState
    if given:
        state = "rejected" if given.approve is False else "approved"
    else:
        state = "open" if request_id in requests.open else "withdrawn"
    approved_by = (*request.approved_by, given.by) if given and given.approve else request.approved_by
    return RequestState(
        request_id=request_id,
        state=state,
        approved_by=approved_by,
        quorum=request.quorum,
        settled_by=given.by if given else None,
    )


class DeadLinkError(UsageError):
    code = "dead_link"


class ApprovalLink(Value):
    url: str
    expires_at: str


@dataclass(frozen=True)
class Opened:
    """A link that can still be used."""

    link: StoredLink
    view: View
    request: Request


class ApprovalLinks:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._store = service.handrail.store
        self._settings = service.handrail.settings
        self._turns: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    async def fetch(self, view: View, request_id: str, user: str, base: str) -> ApprovalLink:
        """A person's own. Nobody can have another's, or the starter of a run could approve it in their name."""
        request = view.summary.requests.all[request_id]
        if request.kind not in LINKED_KINDS:
            raise UsageError(f"Only approvals and forms have links, and this is a {request.kind}.")
        check_right(request, Respond(request_id=request_id, user=user, approve=True), view.summary.owner)
        if why := _why_dead(view, request_id, user):
            raise ConflictError(why)
        return await self.make(view.id, request_id, user, base, sent=False, replaces=request.replaces)

    async def make(
        self, conversation_id: str, request_id: str, user: str, base: str, *, sent: bool, replaces: tuple[str, ...] = ()
    ) -> ApprovalLink:
        link = StoredLink(conversation_id, request_id, user, time.time() + self._settings.link_lifetime)
        token = await self._store.links.add(link, sent=sent, replaces=replaces)
        return ApprovalLink(url=base + PATH + token, expires_at=timestamp(link.expires_at))

    async def open(self, token: str) -> Opened:
        """Changes nothing. Raises `NotFoundError` or `DeadLinkError`."""
        unknown = NotFoundError(
            "This link is not known here. It may have been cut short, or replaced by a newer one, or withdrawn."
        )
        if (link := await self._store.links.find(token)) is None:
            raise unknown
        try:
            user = link.user if self._service.multi_user else None
            view = await view_of_request(self._service, link.request_id, user)
        except NotFoundError:
            raise unknown from None
        requests = view.summary.requests
        request = requests.all[link.request_id]
        # A link that has not been used goes with its request when that is asked again.
        while link.user not in request.approved_by and (again := requests.successor(request.id)):
            request = again
        if why := _why_dead(view, request.id, link.user):
            raise DeadLinkError(why)
        if link.expires_at <= time.time():
            raise DeadLinkError("This link has expired. The request is still open: sign in to Handrail to answer it.")
        return Opened(link, view, request)

    async def answer(self, opened: Opened, approve: bool, text: str | None, fields: dict[str, Any]) -> bool:
        """False if it is stored but not yet taken. An answer that is refused leaves the link as it was."""
        name, user, view = opened.request.id, opened.link.user, opened.view
        async with self._turns.setdefault((name, user), asyncio.Lock()):
            if (why := _why_dead(view, name, user)) and not view.summary.requests.successor(name):
                raise DeadLinkError(why)
            respond = Respond(request_id=name, user=user, approve=approve, text=text, fields=fields)
            try:
                return await give_answer(self._service, view, respond)
            except ConflictError as error:
                if view.summary.requests.successor(name):
                    raise
                raise DeadLinkError(_why_dead(view, name, user) or str(error)) from None


def _why_dead(view: View, request_id: str, user: str) -> str | None:
    requests = view.summary.requests
    given = requests.answers.get(request_id)
    queued = [it.user for it in view.inbox.values() if isinstance(it, Respond) and it.request_id == request_id]
    if user in requests.all[request_id].approved_by:
        return "You have approved this request already, and a link works only once."
    if given and given.by == user:
        return f"You have {given.verb} this request already, and a link works only once."
    if user in queued:
        return "You have answered this request already, and a link works only once."
    if given:
        return f"This request is settled: {given.by} {given.verb} it."
    if request_id not in requests.open:
        return f"This request no longer needs an answer: {WHY_WITHDRAWN}."
    return None

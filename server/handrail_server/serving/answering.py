"""Answers that reach a server, from a conversation's owner or from an approver, who sees nothing but the request."""

from pydantic import Field

from handrail.base.errors import DamagedLogError, NotFoundError
from handrail.base.values import Value
from handrail.runtime.commands import Respond
from handrail.runtime.preconditions import answer, may_answer
from handrail.store.decisions import DecisionState
from handrail_server.serving.service import Service
from handrail_server.serving.view import View

_PATIENCE_SECONDS = 10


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

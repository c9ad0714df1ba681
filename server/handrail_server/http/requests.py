"""Requests to a person: an approver's inbox, answers, and what each user has decided."""

from typing import Any

from aiohttp import web
from pydantic import Field, RootModel

from handrail.base.requests import Answer, Request
from handrail.base.values import Value
from handrail.run.snapshot import Snapshot
from handrail.runtime.commands import Respond
from handrail.runtime.projection import timestamp
from handrail.store.requests import DecisionState, OpenRequest, UserDecision
from handrail_server.http.routing import Body, Call, Page, Route, as_json
from handrail_server.serving.answering import RequestState, give_answer, state_of, view_of_request


class _Listed(Value):
    request: Request
    workflow: str
    started_by: str = Field(description="The user whose run it is")
    conversation_id: str | None = Field(description="Only if the conversation is yours")


class InboxEntry(_Listed):
    asked_at: str


class PastDecision(_Listed):
    answer: Answer = Field(description="Yours. Its `fields` are what you filled in or changed")
    answered_at: str
    state: DecisionState = Field(description="How the request ended. It is `open` while it lacks its quorum")
    settled_by: str | None = Field(description="Whose answer ended it")


class PastDecisions(Value):
    decisions: list[PastDecision]
    more: bool


class Inbox(Value):
    requests: list[InboxEntry]
    more: bool


class Reply(Body):
    approve: bool | None = None
    text: str | None = None
    remember: bool = Field(False, description="For the rest of the conversation, grant what `prefixes` covers")
    remember_all: bool = Field(False, description="For the rest of the conversation, grant the whole `scope`")
    fields: dict[str, Any] | None = None


class AnswerResult(RootModel[Snapshot | RequestState]):
    """The snapshot for the conversation's owner. For an approver, only the request's state, which has `request_id`."""


@Route("GET", "/api/requests", etag=True, cost=0.2)
async def list_requests(call: Call, query: Page) -> Inbox:
    """The open requests that you may answer as an approver, the oldest first. With its ETag, no change is a 304."""
    user, index = call.user.owner, call.handrail.store.requests
    found = await index.for_approver(user, query.offset, query.limit + 1) if user else []
    entries = [InboxEntry(**_about(it, user), asked_at=timestamp(it.at)) for it in found[: query.limit]]
    return Inbox(requests=entries, more=len(found) > query.limit)


@Route("GET", "/api/decisions", etag=True, cost=0.2)
async def list_decisions(call: Call, query: Page) -> PastDecisions:
    """On a multi-user server, your answers to approvals, forms and permissions, the latest first. It has an ETag."""
    user, store = call.user.owner, call.handrail.store
    found = await store.decisions.of_user(user, query.offset, query.limit + 1) if user else []
    decisions = [
        PastDecision(
            **_about(it, user), answer=it.answer, answered_at=timestamp(it.at), state=it.state, settled_by=it.settled_by
        )
        for it in found[: query.limit]
    ]
    return PastDecisions(decisions=decisions, more=len(found) > query.limit)


@Route("GET", "/api/requests/{request_id}", cost=0.2)
async def get_request(call: Call, request_id: str) -> RequestState:
    """Whether a request that you may answer is open, and if not, how it ended. A question's answer is `approved`."""
    return state_of(await view_of_request(call.service, request_id, call.user.owner), request_id)


@Route("POST", "/api/requests/{request_id}", returns=AnswerResult)
async def answer_request(call: Call, request_id: str, body: Reply) -> web.Response:
    """Answer a question, a permission, an approval or a form. The same answer again is harmless; another gets 409.

    202 if the answer is stored, but whoever works on the conversation has not taken it yet.
    """
    view = await view_of_request(call.service, request_id, call.user.owner)
    respond = Respond(request_id=request_id, user=call.user.name, **body.model_dump(exclude_none=True))
    status = 200 if await give_answer(call.service, view, respond) else 202
    return as_json(view.snapshot() if view.summary.owner == call.user.owner else state_of(view, request_id), status)


def _about(it: OpenRequest | UserDecision, user: str | None) -> dict[str, Any]:
    own = it.conversation_id if it.owner == user else None
    return {"request": it.request, "workflow": it.workflow or "", "started_by": it.owner or "", "conversation_id": own}

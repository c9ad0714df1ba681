"""Making, listing, renaming, exporting and deleting conversations."""

import asyncio
from typing import Annotated

from aiohttp import web
from pydantic import Field, StringConstraints

from handrail.base.values import Value
from handrail.runtime.export import as_markdown
from handrail.runtime.state import Digest
from handrail_server.http.responses import markdown_file, tagged
from handrail_server.http.routing import Body, Call, Done, Page, Routes

routes = Routes()
Title = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


class Search(Page):
    q: str = Field("", max_length=200, description="Only those that have all of these words, or words that begin so")


class Conversations(Value):
    conversations: list[Digest]
    more: bool


class NewConversation(Body):
    title: Title | None = None


class Created(Value):
    conversation_id: str


class Renaming(Body):
    title: Title


@routes("GET", "/api/conversations", returns=Conversations)
async def list_conversations(call: Call, query: Search) -> web.Response:
    """Your conversations, the latest first. It has an ETag."""
    found = await call.service.digests(call.user.owner, query.q.strip(), query.offset, query.limit + 1)
    return tagged(call.request, Conversations(conversations=found[: query.limit], more=len(found) > query.limit))


@routes("POST", "/api/conversations", status=201)
async def create_conversation(call: Call, body: NewConversation) -> Created:
    """Open an empty conversation."""
    name = await call.handrail.create(call.workspace, owner=call.user.owner)
    if body.title:
        await call.handrail.store.catalogue.rename(name, body.title)
    return Created(conversation_id=name)


@routes("PATCH", "/api/conversations/{conversation_id}")
async def rename_conversation(call: Call, body: Renaming) -> Done:
    """Give it a title."""
    await call.service.rename(await call.view(), body.title)
    return Done()


@routes("DELETE", "/api/conversations/{conversation_id}")
async def delete_conversation(call: Call, conversation_id: str) -> Done:
    """Stop it, and delete its log, attachments and run folders. 409 while another process works on it."""
    await call.service.delete(conversation_id, call.user.owner)
    return Done()


@routes("GET", "/api/conversations/{conversation_id}/export", returns="text/markdown")
async def export_conversation(call: Call) -> web.Response:
    """The whole conversation as a Markdown file."""
    view = await call.view()
    events = await call.handrail.events(view.id)
    return markdown_file(await asyncio.to_thread(as_markdown, view.renamed or view.summary.title, events), view.id)

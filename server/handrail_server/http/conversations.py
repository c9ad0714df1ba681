"""Making, listing, renaming, exporting and deleting conversations."""

import asyncio
from typing import Annotated

from aiohttp import web
from pydantic import Field, StringConstraints

from handrail.base.values import Value
from handrail.runtime.export import as_markdown
from handrail.runtime.state import Digest
from handrail_server.http.routing import Body, Call, Page, Query, Route, markdown_file
from handrail_server.serving.views import View

Title = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


class Search(Page):
    q: str = Field("", max_length=200, description="Only those that have all of these words, or words that begin so")


class Conversations(Value):
    conversations: list[Digest]
    more: bool


class NewConversation(Body):
    title: Title | None = None
    worktree: bool = Field(False, description="Work on a new branch, in a git worktree of its own")


class WorkspaceState(Value):
    no_worktree: str | None = Field(description="Why a conversation can't have a worktree. Null if it can")
    busy_with: Digest | None = Field(description="A conversation whose run is under way in the workspace")


class Besides(Query):
    conversation_id: str | None = Field(None, description="Leave this conversation's own run out")


class Created(Value):
    conversation_id: str


class Renaming(Body):
    title: Title


@Route("GET", "/api/conversations", etag=True)
async def list_conversations(call: Call, query: Search) -> Conversations:
    """Your conversations, the latest first. It has an ETag."""
    found = await call.service.digests(call.user.owner, query.q.strip(), query.offset, query.limit + 1)
    return Conversations(conversations=found[: query.limit], more=len(found) > query.limit)


@Route("POST", "/api/conversations", status=201)
async def create_conversation(call: Call, body: NewConversation) -> Created:
    """Open an empty conversation."""
    name = await call.handrail.create(call.workspace, owner=call.user.owner, worktree=body.worktree)
    if body.title:
        await call.handrail.store.catalogue.rename(name, body.title)
    return Created(conversation_id=name)


@Route("GET", "/api/workspace", client_only=True)
async def get_workspace(call: Call, query: Besides) -> WorkspaceState:
    """What to know before starting a run: whether to offer a worktree."""
    if query.conversation_id:
        await call.view(query.conversation_id)
    handrail, owner = call.handrail, call.user.owner
    rival = None if owner else await handrail.rival_in(call.workspace, query.conversation_id)
    return WorkspaceState(no_worktree=await handrail.why_no_worktree(call.workspace, owner), busy_with=rival)


@Route("PATCH", "/api/conversations/{conversation_id}")
async def rename_conversation(call: Call, view: View, body: Renaming) -> None:
    """Give it a title."""
    await call.service.rename(view, body.title)


@Route("DELETE", "/api/conversations/{conversation_id}")
async def delete_conversation(call: Call, conversation_id: str) -> None:
    """Stop it, and delete its log, attachments and run folders. 409 while another process works on it.

    Its worktree and branch go too, unless they hold work that is not merged.
    """
    await call.service.delete(conversation_id, call.user.owner)


@Route("GET", "/api/conversations/{conversation_id}/export", returns="text/markdown")
async def export_conversation(call: Call, view: View) -> web.Response:
    """The whole conversation as a Markdown file."""
    events = await call.handrail.events(view.id)
    return markdown_file(await asyncio.to_thread(as_markdown, view.renamed or view.summary.title, events), view.id)

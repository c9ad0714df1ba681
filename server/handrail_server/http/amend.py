"""Amending a conversation's run."""

from aiohttp import web
from pydantic import Field

from handrail.authoring.amending.edits import MAX_EDITS, Edit
from handrail.run.snapshot import Snapshot
from handrail.runtime.commands import Amend
from handrail_server.http.documents import MAX_EDIT_BYTES
from handrail_server.http.responses import as_json
from handrail_server.http.routing import Body, Call, Routes

routes = Routes()


class Amendment(Body):
    conversation_id: str
    source: str | None = Field(None, description="The text of the edited WORKFLOW.md. The run's other files stay")
    edits: list[Edit] | None = Field(None, max_length=MAX_EDITS, description="In place of `source`")
    hash: str | None = Field(None, description="Of the definition that was edited. If the run has another, a 409")


@routes("POST", "/api/workflow/amend", returns=Snapshot, max_body=MAX_EDIT_BYTES)
async def amend_workflow(call: Call, body: Amendment) -> web.Response:
    """Go on under an edited definition, as a revision. 202 while it waits for a stage; a refusal is then a notice."""
    view = await call.view(body.conversation_id)
    edits = tuple(edit.model_dump(mode="json") for edit in body.edits or ())
    command = Amend(source=body.source, edits=edits, hash=body.hash, user=call.user.name)
    done = await call.service.submit(view, command, wait=3)
    return as_json(view.snapshot(), 200 if done else 202)

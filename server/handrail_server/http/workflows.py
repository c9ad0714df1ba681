"""The library, and starting, steering and watching a conversation's run."""

import asyncio
from collections.abc import Callable
from typing import Annotated, Any
from weakref import WeakKeyDictionary

from aiohttp import web
from pydantic import Field

from handrail.authoring.editor.drafts import EditableWorkflow, unpublished
from handrail.authoring.editor.text_files import labels_in
from handrail.authoring.library import Library, Origin
from handrail.base.values import Value
from handrail.run.conflicts import already_running
from handrail.run.snapshot import Snapshot
from handrail.runtime import commands
from handrail.runtime.activation import check_given
from handrail.runtime.attachments import MAX_ATTACHMENTS
from handrail.workflow.fields import FieldSpec
from handrail.workflow.parser import Loaded
from handrail.workflow.problems import Problem
from handrail_server.http.messages import MAX_BODY, Upload, decoded, steer
from handrail_server.http.polling import POLL_COST, StageOutline, outline
from handrail_server.http.routing import Body, Call, Route, as_json, tag_of, tagged
from handrail_server.serving.views import View

_NO_SECRETS_QUEUED = "The agent is working, and secret inputs can't be queued. Stop it, or wait for it."
SeenFrom = Annotated[str | None, Field(description="As this conversation's workspace has it")]
TestCommand = Annotated[str | None, Field(description="For `tests` gates that name none, in place of the one found")]
_encoded: WeakKeyDictionary[View, tuple[Snapshot, bytes, str]] = WeakKeyDictionary()


class ListedWorkflow(Value):
    name: str
    description: str
    source: Origin
    problems: list[Problem]
    ok: bool = Field(description="It has no errors, so it can be started")
    stages: list[StageOutline]
    inputs: dict[str, FieldSpec]
    tags: tuple[str, ...]
    draft: bool = Field(description="It has changes that are not published")


class Workflows(Value):
    workflows: list[ListedWorkflow]
    drafts: list[ListedWorkflow] = Field(description="Those that were never published, and so can't be started")


class Steer(Body):
    conversation_id: str
    run_id: str | None = Field(None, description="The run that you mean. 409 if another has taken its place")
    visit: str | None = Field(None, description="The snapshot's `stage.visit`. 409 if the run is at another")


class Activation(Body):
    conversation_id: str
    name: str
    task: str | None = None
    inputs: dict[str, Any] | None = Field(None, description="Text is converted to each field's type")
    tests: TestCommand = None
    attachments: list[Upload] = Field([], max_length=MAX_ATTACHMENTS)


class Override(Steer):
    route: str | None = Field(None, description="The stage to go to, if there are several")


@Route("GET", "/api/workflows", etag=True)
async def list_workflows(call: Call, conversation_id: SeenFrom = None) -> Workflows:
    """Your library, broken workflows included. It has an ETag."""
    library = call.library(await call.view(conversation_id) if conversation_id else None)
    return await asyncio.to_thread(_listing, library)


@Route("GET", "/api/workflow/status", returns=Snapshot, cost=POLL_COST)
async def workflow_status(call: Call, conversation_id: str) -> web.Response:
    """The snapshot. With its ETag in If-None-Match, no change is a 304."""
    view = await call.view(conversation_id)
    snapshot, known = view.snapshot(), _encoded.get(view)
    if known is None or known[0] is not snapshot:
        body = snapshot.model_dump_json().encode()
        known = _encoded[view] = (snapshot, body, tag_of(body))
    _, body, tag = known
    return tagged(call, body, tag)


@Route("POST", "/api/workflow/activate", returns=Snapshot, max_body=MAX_BODY)
async def activate_workflow(call: Call, body: Activation) -> web.Response:
    """Start a workflow and set the agent to work. 202 if the agent is busy, and will start it in its next round."""
    view = await call.view(body.conversation_id)
    if already_running(view.summary.runs, body.name):
        return as_json(view.snapshot())
    workflow = (await asyncio.to_thread(call.library(view).get, body.name)).loaded.require()
    values = check_given(workflow.inputs, body.inputs or {}, view.summary.workspace)
    command = commands.Activate(
        name=body.name,
        task=body.task or "",
        inputs=body.inputs or {},
        tests=body.tests,
        user=call.user.name,
        key=call.key,
    )
    or_refuse = _NO_SECRETS_QUEUED if any(workflow.inputs[name].secret for name in values) else None
    done = await call.service.submit(view, command, wait=3, files=decoded(body.attachments), or_refuse=or_refuse)
    return as_json(view.snapshot(), 200 if done else 202)


@Route("POST", "/api/workflow/deactivate")
async def deactivate_workflow(call: Call, body: Steer) -> Snapshot:
    """Stop the run, as `cancelled`."""
    return await _steer(call, body, commands.Deactivate)


@Route("POST", "/api/workflow/resume")
async def resume_workflow(call: Call, body: Steer) -> Snapshot:
    """Go on at the same stage, with a fresh allowance, or take up a turn that was cut short. Else nothing changes."""
    return await _steer(call, body, commands.Resume)


@Route("POST", "/api/workflow/restart")
async def restart_workflow(call: Call, body: Steer) -> Snapshot:
    """Start the run anew, from the workflow as it is now."""
    return await _steer(call, body, commands.Restart)


@Route("POST", "/api/workflow/pass")
async def pass_stage(call: Call, body: Override) -> Snapshot:
    """Pass the current stage by hand. It is recorded as an override."""
    return await _steer(call, body, commands.Pass)


async def _steer(call: Call, body: Steer, kind: Callable[..., commands.Command]) -> Snapshot:
    command = kind(user=call.user.name, **body.model_dump(exclude={"conversation_id"}))
    return await steer(call, await call.view(body.conversation_id), command)


def _listing(library: Library) -> Workflows:
    return Workflows(
        workflows=[_listed(EditableWorkflow(library, entry.name, entry), entry.loaded) for entry in library.entries()],
        drafts=[_listed(editable, editable.load()) for editable in unpublished(library)],
    )


def _listed(editable: EditableWorkflow, loaded: Loaded) -> ListedWorkflow:
    workflow = loaded.workflow
    description, tags = (workflow.description, workflow.tags) if workflow else labels_in(loaded.path)
    return ListedWorkflow(
        name=editable.name,
        description=description,
        source=editable.origin,
        problems=list(loaded.problems),
        tags=tags,
        draft=editable.has_draft,
        ok=loaded.ok,
        stages=outline(workflow) if workflow else [],
        inputs=workflow.inputs if workflow else {},
    )
